#pragma once

#include <condition_variable>
#include <mutex>
#include <utility>

#include "base/clock.hpp"

namespace molt::host {

/// Where one thread sleeps until another wakes it. An unpark() that comes first is remembered, so it cannot be lost
/// between a thread's decision to sleep and its park().
class Parker {
 public:
  /// False if the deadline, on the machine's steady clock, came first.
  bool park(Nanos deadline = never) {
    std::unique_lock lock(mutex_);
    const std::chrono::steady_clock::time_point until{std::chrono::nanoseconds(deadline)};
    return changed_.wait_until(lock, until, [&] { return std::exchange(unparked_, false); });
  }

  /// As park(), without the waiting.
  bool try_park() {
    const std::lock_guard guard(mutex_);
    return std::exchange(unparked_, false);
  }

  /// The parker must outlive this call, which may return after the woken thread has gone on.
  void unpark() {
    {
      const std::lock_guard guard(mutex_);
      unparked_ = true;
    }
    changed_.notify_one();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  bool unparked_ = false;
};

}  // namespace molt::host
