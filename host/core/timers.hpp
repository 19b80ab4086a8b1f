#pragma once

#include <array>
#include <string>

#include "core/alarm.hpp"
#include "core/slots.hpp"

namespace molt::host {

/// One service's timers. The wheel only ever queues a timer's id, and the message is looked up here in the
/// service's own turn: so a cancelled timer never runs, and a periodic one is never queued twice.
class Timers {
 public:
  Timers(ServiceId owner, Alarms& alarms, const Clock& clock) noexcept
      : owner_(owner), alarms_(alarms), clock_(clock) {}
  Timers(const Timers&) = delete;
  Timers& operator=(const Timers&) = delete;
  ~Timers() { clear(); }

  /// As molt_host::set_timer.
  std::uint64_t set(bool on_wall_clock, Nanos when, Nanos period, std::uint64_t type, std::string_view payload);
  bool cancel(std::uint64_t id);
  void clear();

  /// For a queued timer's id: false if nothing is to be dispatched, and otherwise the message.
  bool fire(std::uint64_t id, std::uint64_t& type, std::string& payload);
  void prefetch(std::uint64_t id) const noexcept { slots_.prefetch(id); }

  [[nodiscard]] std::uint32_t size() const noexcept { return slots_.size(); }

 private:
  /// What a timer needs if it repeats, goes by the wall clock or has a long message.
  struct Details {
    Nanos due;
    Nanos period;
    bool on_wall_clock;
    std::string payload;
  };

  /// One cache line: with millions of timers, their cost is that of their memory.
  struct Timer : Alarm {
    std::uint8_t size = 0;
    std::array<char, 17> payload{};
    std::uint64_t type = 0;
    std::unique_ptr<Details> details;
  };

  void arm(Timer& timer, const Details& details);

  ServiceId owner_;
  Alarms& alarms_;
  const Clock& clock_;
  Slots<Timer> slots_;
};

}  // namespace molt::host
