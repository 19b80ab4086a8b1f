#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <random>

#include "core/driver.hpp"
#include "testing/manual_clock.hpp"
#include "timer/timer_queue.hpp"

namespace molt::host {

/// Runs a core on the caller's thread, one message at a time. Time passes only when no service has anything to do.
class ManualDriver final : public Driver {
 public:
  /// With the seed 0, ready services take turns in order. Any other shuffles them.
  ManualDriver(ManualClock& clock, std::uint64_t seed);

  /// Before anything runs.
  void set_timers(TimerQueue& timers) noexcept { timers_ = &timers; }

  /// Any thread, since the death of an isolated module's process is noticed by one of its own.
  void ready(Runnable& service) override;
  /// The job runs at once.
  bool offload(const std::string& module, std::function<void()> job) override;
  /// Also returns when nothing will ever happen again. Throws if the services never come to rest.
  void wait(Parker& parker, Nanos deadline) override;

  /// Has wait() call this after that much time, when no service is ready. So it may throw, as a test's own code does.
  void after(Nanos delay, std::function<void()> action) {
    actions_.emplace(later(clock_.steady(), delay), std::move(action));
  }

  /// Gives one service a turn. False if none is ready.
  bool step();

 private:
  ManualClock& clock_;
  TimerQueue* timers_ = nullptr;
  std::mutex mutex_;
  std::deque<Runnable*> ready_;
  std::multimap<Nanos, std::function<void()>> actions_;
  std::optional<std::mt19937_64> shuffle_;
};

/// Runs work at once, on the caller's thread.
class InlineExecutor final : public Executor {
 public:
  bool submit(std::function<void()> work) override {
    work();
    return true;
  }
  void stop() override {}
};

}  // namespace molt::host
