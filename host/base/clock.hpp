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
  /// What ceiling() keeps from one call to the next.
  struct Reading {
    std::uint64_t cycles = 0;
    Nanos ceiling = 0;
  };

  virtual ~Clock() = default;

  [[nodiscard]] virtual Nanos steady() const noexcept = 0;
  [[nodiscard]] virtual Nanos wall() const noexcept = 0;
  /// The steady time, a fifth as costly to read, and up to a kernel tick behind.
  [[nodiscard]] virtual Nanos coarse() const noexcept { return steady(); }
  /// The steady time, or up to 10 µs after it. Calls in quick succession share one read of the clock.
  [[nodiscard]] virtual Nanos ceiling(Reading& /*last*/) const noexcept { return steady(); }
  /// A steady time that is at least `timeout` from now.
  [[nodiscard]] virtual Nanos deadline(Nanos timeout) const noexcept { return later(steady(), timeout); }
};

class SystemClock final : public Clock {
 public:
  [[nodiscard]] Nanos steady() const noexcept override { return read_clock(CLOCK_MONOTONIC); }
  [[nodiscard]] Nanos wall() const noexcept override { return read_clock(CLOCK_REALTIME); }
  [[nodiscard]] Nanos coarse() const noexcept override { return read_clock(CLOCK_MONOTONIC_COARSE); }

#if defined(__x86_64__)
  /// The cycle counter is a third as costly to read, and runs at well over 0.5 GHz.
  [[nodiscard]] Nanos ceiling(Reading& last) const noexcept override {
    const std::uint64_t cycles = __builtin_ia32_rdtsc();
    if (cycles - last.cycles > 5000) last = {cycles, steady() + nanos(std::chrono::microseconds(10))};
    return last.ceiling;
  }
#endif

  /// Nearly every call has a long timeout, for which the coarse clock is exact enough.
  [[nodiscard]] Nanos deadline(Nanos timeout) const noexcept override {
    constexpr Nanos longest_lag = nanos(std::chrono::milliseconds(20));
    return later(timeout < 100 * longest_lag ? steady() : coarse() + longest_lag, timeout);
  }
};

}  // namespace molt::host
