#pragma once

#include <array>
#include <boost/intrusive/list.hpp>
#include <optional>

#include "timer/alarm.hpp"

namespace molt::host {

/// A run of one slot's alarms, oldest first, with null where one was removed. Walking a million linked alarms would be
/// a million cache misses in a row, while the misses of an array overlap.
struct AlarmBlock : boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
  std::uint8_t begin = 0;
  std::uint8_t end = 0;
  std::uint8_t live = 0;
  std::array<Alarm*, 124> alarms;
};

/// A hierarchical timer wheel: 256 slots of one tick, and four levels of 64 slots, each slot as wide as the whole
/// level below. An alarm sits at the lowest level that reaches it, and cascades down when the tick count carries into
/// its slot. One that is further off than the top level reaches stays there for another round. Ticks may wrap.
///
/// No call does more than a fixed amount of work, however many alarms there are. Not thread-safe.
class Wheel {
 public:
  explicit Wheel(std::uint64_t now) noexcept : now_(now) {}
  Wheel(const Wheel&) = delete;
  Wheel& operator=(const Wheel&) = delete;
  ~Wheel();

  [[nodiscard]] std::uint64_t now() const noexcept { return now_; }

  /// An alarm for a tick that has passed is due at the next.
  void add(Alarm& alarm, std::uint64_t tick);
  /// Does nothing to one that is not armed.
  static void remove(Alarm& alarm) noexcept;

  /// How many ticks until an alarm is due or has to cascade, if there is any alarm.
  [[nodiscard]] std::optional<std::uint64_t> ticks_to_next() const noexcept;

  /// Moves on towards `tick`, and returns the next alarm that is due by then, disarmed. Alarms of one tick come in the
  /// order in which they were added. Null means that it has reached `tick`, unless it is cascading().
  Alarm* pop_due(std::uint64_t tick);
  /// Whether pop_due() has stopped part of the way through a slot that is cascading.
  [[nodiscard]] bool cascading() const noexcept { return !cascading_.empty(); }

 private:
  using Slot = boost::intrusive::list<AlarmBlock, boost::intrusive::constant_time_size<false>>;

  static constexpr unsigned near_bits = 8;
  static constexpr unsigned level_bits = 6;
  static constexpr unsigned levels = 4;
  static constexpr std::size_t near_slots = 1U << near_bits;
  static constexpr std::size_t level_slots = 1U << level_bits;

  static constexpr unsigned shift(unsigned level) { return near_bits + (level * level_bits); }
  static constexpr std::size_t far_slot(unsigned level, std::uint64_t count) {
    return near_slots + (level * level_slots) + (count % level_slots);
  }
  static void append(Slot& slot, Alarm& alarm);
  static Alarm& pop_front(Slot& slot) noexcept;
  Slot& slot_for(std::uint64_t tick) noexcept;
  void begin_cascade() noexcept;
  void continue_cascade();

  std::uint64_t now_;
  std::array<Slot, near_slots + (levels * level_slots)> slots_;
  /// The alarms that have yet to be put in their new slots. New ones queue behind them, to keep the order.
  Slot cascading_;
};

}  // namespace molt::host
