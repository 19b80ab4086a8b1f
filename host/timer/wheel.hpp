#pragma once

#include <array>
#include <optional>
#include <vector>

#include "core/alarm.hpp"

namespace molt::host {

/// A hierarchical timer wheel: 256 slots of one tick, and four levels of 64 slots, each slot as wide as the whole
/// level below. An alarm sits at the lowest level that reaches it, and drops down when the tick count carries into
/// its slot. One that is further off than the top level reaches stays there for another round. Ticks may wrap.
/// Not thread-safe.
class Wheel {
 public:
  explicit Wheel(std::uint64_t now) noexcept : now_(now) {}
  Wheel(const Wheel&) = delete;
  Wheel& operator=(const Wheel&) = delete;
  ~Wheel() = default;

  [[nodiscard]] std::uint64_t now() const noexcept { return now_; }

  /// An alarm for a tick that has passed is due at the next.
  void add(Alarm& alarm, std::uint64_t tick);
  /// Does nothing to one that is not armed.
  void remove(Alarm& alarm) noexcept;

  /// How many ticks until an alarm is due or has to drop down, if there is any alarm.
  [[nodiscard]] std::optional<std::uint64_t> ticks_to_next() const noexcept;

  /// Moves on towards `tick`, and returns the next alarm that is due by then, disarmed; or null on getting there.
  /// Alarms of one tick come in the order in which they were added.
  Alarm* pop_due(std::uint64_t tick);

 private:
  /// An array rather than a list: a million alarms are a million cache misses, and those of an array overlap.
  struct Slot {
    /// Oldest first, with null where one was removed.
    std::vector<Alarm*> alarms;
    std::size_t live = 0;
  };

  static constexpr unsigned near_bits = 8;
  static constexpr unsigned level_bits = 6;
  static constexpr unsigned levels = 4;
  static constexpr std::size_t near_slots = 1U << near_bits;
  static constexpr std::size_t level_slots = 1U << level_bits;

  static constexpr unsigned shift(unsigned level) { return near_bits + (level * level_bits); }
  static constexpr std::size_t far_slot(unsigned level, std::uint64_t count) {
    return near_slots + (level * level_slots) + (count % level_slots);
  }
  void append(std::size_t number, Alarm& alarm);
  void place(Alarm& alarm);
  void cascade();
  Slot& current() noexcept { return slots_[now_ % near_slots]; }

  std::uint64_t now_;
  /// How far pop_due has come in the current tick's slot.
  std::size_t popped_ = 0;
  std::array<Slot, near_slots + (levels * level_slots)> slots_{};
};

}  // namespace molt::host
