#pragma once

#include <chrono>
#include <cstdint>
#include <ctime>

namespace molt::host {

/// A time or a duration.
using Nanos = std::int64_t;

inline constexpr Nanos never = INT64_MAX;

constexpr Nanos nanos(std::chrono::nanoseconds duration) { return duration.count(); }

/// `duration` after `time`, or `never` if that overflows.
constexpr Nanos later(Nanos time, Nanos duration) {
  return time > 0 && duration > never - time ? never : time + duration;
}

inline Nanos read_clock(clockid_t clock) noexcept {
  timespec now{};
  clock_gettime(clock, &now);
  return (now.tv_sec * 1'000'000'000) + now.tv_nsec;
}

/// The time, as a node's services see it.
class Clock {
 public:
  virtual ~Clock() = default;

  [[nodiscard]] virtual Nanos steady() const noexcept = 0;
  [[nodiscard]] virtual Nanos wall() const noexcept = 0;
  /// The steady time, a fifth as costly to read, and up to a kernel tick behind.
  [[nodiscard]] virtual Nanos coarse() const noexcept { return steady(); }
  /// A steady time that is at least `timeout` from now.
  [[nodiscard]] virtual Nanos deadline(Nanos timeout) const noexcept { return later(steady(), timeout); }
};

class SystemClock final : public Clock {
 public:
  [[nodiscard]] Nanos steady() const noexcept override { return read_clock(CLOCK_MONOTONIC); }
  [[nodiscard]] Nanos wall() const noexcept override { return read_clock(CLOCK_REALTIME); }
  [[nodiscard]] Nanos coarse() const noexcept override { return read_clock(CLOCK_MONOTONIC_COARSE); }

  /// Nearly every call has a long timeout, for which the coarse clock is exact enough.
  [[nodiscard]] Nanos deadline(Nanos timeout) const noexcept override {
    constexpr Nanos longest_lag = nanos(std::chrono::milliseconds(20));
    return later(timeout < 100 * longest_lag ? steady() : coarse() + longest_lag, timeout);
  }
};

}  // namespace molt::host
