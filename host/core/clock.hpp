#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <ctime>

namespace molt::host {

/// A time or a duration.
using Nanos = std::int64_t;

constexpr Nanos nanos(std::chrono::nanoseconds duration) { return duration.count(); }

/// `duration` after `time`, or the end of time.
constexpr Nanos later(Nanos time, Nanos duration) {
  return time > 0 && duration > INT64_MAX - time ? INT64_MAX : time + duration;
}

inline Nanos read_clock(clockid_t clock) noexcept {
  timespec now{};
  clock_gettime(clock, &now);
  return (now.tv_sec * 1'000'000'000) + now.tv_nsec;
}

/// A node's time: the machine's, or a manual one that only moves when it is told to.
class Clock {
 public:
  explicit Clock(bool manual) noexcept : manual_(manual) {}

  [[nodiscard]] bool manual() const noexcept { return manual_; }
  [[nodiscard]] Nanos steady() const noexcept { return manual_ ? manual_steady_.load() : read_clock(CLOCK_MONOTONIC); }
  [[nodiscard]] Nanos wall() const noexcept {
    return manual_ ? manual_steady_ + manual_offset_ : read_clock(CLOCK_REALTIME);
  }

  /// Never before `timeout` from now. Long timeouts, which is nearly every call's, make do with the clock that
  /// costs a fifth as much and lags by up to a scheduler tick.
  [[nodiscard]] Nanos deadline(Nanos timeout) const noexcept {
    if (manual_ || timeout < nanos(std::chrono::seconds(2))) return later(steady(), timeout);
    return later(read_clock(CLOCK_MONOTONIC_COARSE) + nanos(std::chrono::milliseconds(20)), timeout);
  }

  void set_steady(Nanos time) noexcept { manual_steady_ = time; }
  void set_wall(Nanos time) noexcept { manual_offset_ = time - manual_steady_; }

 private:
  const bool manual_;
  std::atomic<Nanos> manual_steady_{0};
  std::atomic<Nanos> manual_offset_{0};
};

}  // namespace molt::host
