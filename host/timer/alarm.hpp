#pragma once

#include <cstdint>

#include "base/clock.hpp"

namespace molt::host {

struct AlarmBlock;

/// An entry of the timer wheel, in the memory of whoever arms it.
struct Alarm {
  /// These two are reported when it is due. They must not change while it is armed.
  std::uint64_t owner = 0;
  std::uint64_t id = 0;

  // The wheel's own. `block` is null unless it is armed.
  std::uint64_t tick = 0;
  AlarmBlock* block = nullptr;
  std::uint8_t index = 0;
};

/// Thread-safe.
class Alarms {
 public:
  virtual ~Alarms() = default;
  /// Moves the alarm if it is already armed. `due` is on the steady clock.
  virtual void arm(Alarm& alarm, Nanos due) = 0;
  /// The alarm may be freed afterwards, though it may just have been reported as due.
  virtual void disarm(Alarm& alarm) = 0;
};

}  // namespace molt::host
