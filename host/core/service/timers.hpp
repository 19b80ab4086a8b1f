#pragma once

#include <array>
#include <string>

#include "base/relaxed_atomic.hpp"
#include "base/slots.hpp"
#include "core/service/message.hpp"
#include "timer/alarm.hpp"

namespace molt::host {

/// One service's timers. The wheel only ever queues a timer's id, and the message is looked up here in the
/// service's own turn: so a cancelled timer never runs, and a periodic one is never queued twice.
class Timers {
 public:
  Timers(ServiceId owner, Alarms& alarms, const Clock& clock, std::uint64_t first_serial = 0) noexcept
      : owner_(owner), alarms_(alarms), clock_(clock), slots_(first_serial) {}
  Timers(const Timers&) = delete;
  Timers& operator=(const Timers&) = delete;
  ~Timers() { clear(); }

  /// The steady time from which a delay counts.
  Nanos now() noexcept { return clock_.ceiling(last_reading_); }
  /// As molt_host::set_timer.
  std::uint64_t set(std::uint64_t type, std::string_view payload, bool on_wall_clock, Nanos when, Nanos period);
  bool cancel(std::uint64_t id);
  void clear();

  /// As cancel(), for a commit that may fail: the timer does not fire, but stays until cancel() or resume().
  bool pause(std::uint64_t id);
  /// A timer that fell due while it was paused fires as soon as it can.
  void resume(std::uint64_t id);

  /// For a queued timer's id: false if nothing is to be dispatched, and otherwise the message.
  bool fire(std::uint64_t id, std::uint64_t& type, std::string& payload);
  void prefetch(std::uint64_t id) const noexcept { slots_.prefetch(id); }

  /// Calls `visit` with the type of each timer's message.
  template <class Visit>
  void each_type(Visit visit) const {
    slots_.each([&](const Timer& timer) { visit(timer.type); });
  }

  template <class Unwanted>
  void cancel_types(Unwanted is_unwanted) {
    slots_.each([&](const Timer& timer) {
      if (is_unwanted(timer.type)) cancel(timer.id);
    });
  }

  [[nodiscard]] std::uint64_t next_serial() const noexcept { return slots_.next_serial(); }

  /// Any thread.
  [[nodiscard]] std::uint32_t size() const noexcept { return size_.get(); }

 private:
  /// What a timer needs if it repeats, goes by the wall clock, has a long message or is paused.
  struct Details {
    Nanos due;
    Nanos period;
    bool on_wall_clock;
    std::string payload;
    bool paused = false;
    bool missed = false;
  };

  /// One cache line: with millions of timers, their cost is that of their memory.
  struct Timer : Alarm {
    std::uint8_t size = 0;
    std::array<char, 14> payload{};
    std::uint64_t type = 0;
    std::unique_ptr<Details> details;
  };

  static_assert(sizeof(Timer) == 64);

  void arm(Timer& timer, const Details& details);
  void remove(Timer& timer);

  ServiceId owner_;
  Alarms& alarms_;
  const Clock& clock_;
  Clock::Reading last_reading_;
  Slots<Timer> slots_;
  RelaxedAtomic<std::uint32_t> size_;
};

}  // namespace molt::host
