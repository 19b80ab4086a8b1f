#pragma once

#include <atomic>

#include "base/clock.hpp"

namespace molt::host {

/// Time that moves only when it is told to. Any thread may read it.
class ManualClock final : public Clock {
 public:
  [[nodiscard]] Nanos steady() const noexcept override { return steady_; }
  [[nodiscard]] Nanos wall() const noexcept override { return steady_ + wall_offset_; }

  void set_steady(Nanos time) noexcept { steady_ = time; }
  void set_wall(Nanos time) noexcept { wall_offset_ = time - steady_; }

 private:
  std::atomic<Nanos> steady_{0};
  std::atomic<Nanos> wall_offset_{0};
};

}  // namespace molt::host
