#pragma once

#include <map>

#include "timer/alarm.hpp"

namespace molt::test {

/// Only remembers what is armed.
struct FakeAlarms : host::Alarms {
  void arm(host::Alarm& alarm, host::Nanos time) override { due[alarm.id] = time; }
  void disarm(host::Alarm& alarm) override { due.erase(alarm.id); }

  /// By the alarm's id.
  std::map<std::uint64_t, host::Nanos> due;
};

}  // namespace molt::test
