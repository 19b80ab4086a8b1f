#include "sched/budget.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace molt::host {

bool Budget::check() noexcept {
  constexpr std::uint32_t first_timed = 4;
  constexpr std::uint32_t longest_stride = 16;
  if (used_ >= limit_) return true;

  const Nanos tick = read_clock(CLOCK_MONOTONIC_COARSE);
  if (std::exchange(tick_, tick) != tick) limit_ = used_;
  if (used_ >= first_timed && std::has_single_bit(used_)) {
    const Nanos now = read_clock(CLOCK_MONOTONIC);
    if (used_ == first_timed) began_ = now;
    if (now - began_ > slice_time) limit_ = used_;
  }
  const std::uint32_t stride = std::min(std::bit_floor(used_), longest_stride);
  next_check_.set(std::min((used_ | (stride - 1)) + 1, limit_));
  return used_ >= limit_;
}

}  // namespace molt::host
