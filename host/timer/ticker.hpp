#pragma once

#include <thread>

#include "timer/timer_queue.hpp"

namespace molt::host {

/// The thread that drives a TimerQueue by the machine's clock. It sleeps until the next alarm.
class Ticker {
 public:
  explicit Ticker(TimerQueue& timers);

 private:
  std::jthread thread_;
};

}  // namespace molt::host
