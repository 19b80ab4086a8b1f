#pragma once

#include "base/clock.hpp"

namespace molt::host {

/// Time that moves only when it is told to. Not thread-safe.
class ManualClock final : public Clock {
 public:
  [[nodiscard]] Nanos steady() const noexcept override { return steady_; }
  [[nodiscard]] Nanos wall() const noexcept override { return steady_ + wall_offset_; }

  void set_steady(Nanos time) noexcept { steady_ = time; }
  void set_wall(Nanos time) noexcept { wall_offset_ = time - steady_; }

 private:
  Nanos steady_ = 0;
  Nanos wall_offset_ = 0;
};

}  // namespace molt::host
