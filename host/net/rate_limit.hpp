#pragma once

#include <optional>

#include "net/timer.hpp"

namespace molt::host::net {

/// Keeps a peer to `rate` frames or requests a second, with a burst of as many. A rate of 0 is no limit.
class RateLimit {
 public:
  /// Nothing, if the next may pass now.
  [[nodiscard]] std::optional<Nanos> wait_until(std::uint32_t rate) const {
    if (rate == 0) return std::nullopt;
    const Nanos allowed_at = through_at_ + (one_second / rate) - one_second;
    return allowed_at > time_now() ? std::optional(allowed_at) : std::nullopt;
  }
  void count(std::uint32_t rate) {
    if (rate != 0) through_at_ = std::max(through_at_, time_now()) + (one_second / rate);
  }

 private:
  static constexpr Nanos one_second = nanos(std::chrono::seconds(1));

  /// When those so far would have been through, had they come at the rate.
  Nanos through_at_ = 0;
};

}  // namespace molt::host::net
