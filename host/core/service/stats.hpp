#pragma once

#include <algorithm>
#include <cmath>

#include "base/clock.hpp"
#include "base/relaxed_atomic.hpp"
#include "core/service/message.hpp"

namespace molt::host {

/// What a service records for people to look at. Any thread may read it.
class Stats {
 public:
  void reset() noexcept {
    handling.set(0);
    errors.set(0);
    busy_.set(0);
    load_.set(0);
  }

  /// Adds one sampling interval to the busy time.
  void add_busy(Nanos interval) noexcept {
    const std::uint32_t now = milliseconds();
    busy_.add(interval);
    load_.set(static_cast<float>(std::min(1.0, load_at(now) + (1e-9 * static_cast<double>(interval) / load_seconds))));
    load_time_.set(now);
  }

  [[nodiscard]] Nanos busy() const noexcept { return busy_.get(); }
  /// The share of the last few seconds that it was running for.
  [[nodiscard]] double load() const noexcept { return load_at(milliseconds()); }

  /// The type of the message that it handled last; 0 if that was the end of a wait, or a hook.
  RelaxedAtomic<std::uint64_t> handling;
  /// Whom its latest call went to.
  RelaxedAtomic<ServiceId> awaited;
  RelaxedAtomic<std::uint64_t> errors;

 private:
  static constexpr double load_seconds = 2;

  /// It may wrap.
  static std::uint32_t milliseconds() noexcept {
    return static_cast<std::uint32_t>(read_clock(CLOCK_MONOTONIC_COARSE) / 1'000'000);
  }
  [[nodiscard]] double load_at(std::uint32_t time) const noexcept {
    return double{load_.get()} * std::exp(-1e-3 * (time - load_time_.get()) / load_seconds);
  }

  RelaxedAtomic<Nanos> busy_;
  /// A decaying average, as of `load_time_`.
  RelaxedAtomic<float> load_;
  RelaxedAtomic<std::uint32_t> load_time_;
};

}  // namespace molt::host
