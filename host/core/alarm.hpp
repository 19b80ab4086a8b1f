#pragma once

#include "core/clock.hpp"
#include "core/message.hpp"

namespace molt::host {

/// An entry of the timer wheel, kept by whoever sets it. Its fields are the wheel's while it is armed.
struct Alarm {
  static constexpr std::uint16_t unarmed = UINT16_MAX;

  /// The timer that it is, or 0.
  std::uint64_t id = 0;
  ServiceId owner = 0;
  std::uint64_t tick = 0;
  std::uint32_t index = 0;
  std::uint16_t slot = unarmed;
};

/// When an alarm is due, its owner gets a Kind::timer message, or a Kind::alarm one if its `id` is 0.
class Alarms {
 public:
  virtual ~Alarms() = default;
  /// Moves the alarm if it is already armed. `due` is on the steady clock.
  virtual void arm(Alarm& alarm, Nanos due, ServiceId owner) = 0;
  /// The alarm may be freed afterwards, though its message may be on its way already.
  virtual void disarm(Alarm& alarm) = 0;
};

}  // namespace molt::host
