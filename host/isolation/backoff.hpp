#pragma once

#include <algorithm>

#include "base/clock.hpp"

namespace molt::host {

/// How long a generation waits after a crash before it gets a new process. Not thread-safe.
class Backoff {
 public:
  /// Of the process that has crashed.
  struct Life {
    Nanos length = 0;
    /// To start it, and to restore its services.
    Nanos start_cost = 0;
    std::uint64_t messages = 0;
    /// It was ended by a message from elsewhere, which is now gone. A timer's would come again.
    bool has_cost_request = false;
  };

  /// The first few crashes in a row wait for nothing. After those, starting takes at most a fifth of the time. The wait
  /// also doubles, but not for long while the queues move on: one bad client must not hold up all the others.
  Nanos after(const Life& life) noexcept {
    if (life.length >= std::max(healthy_life, 10 * life.start_cost)) streak_ = 0;
    const unsigned most_waits = life.messages >= useful_messages ? 1 : (life.has_cost_request ? 3 : 16);
    streak_ = std::min(streak_ + 1, free_crashes + most_waits);
    if (streak_ <= free_crashes) return 0;
    return std::max(std::min(first_wait << (streak_ - free_crashes - 1), longest_wait), 4 * life.start_cost);
  }

 private:
  static constexpr unsigned free_crashes = 3;
  static constexpr std::uint64_t useful_messages = 20;
  static constexpr Nanos healthy_life = nanos(std::chrono::seconds(1));
  static constexpr Nanos first_wait = nanos(std::chrono::milliseconds(10));
  static constexpr Nanos longest_wait = nanos(std::chrono::seconds(2));

  unsigned streak_ = 0;
};

}  // namespace molt::host
