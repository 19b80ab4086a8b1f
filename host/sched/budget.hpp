#pragma once

#include <cstdint>

#include "base/clock.hpp"
#include "base/relaxed_atomic.hpp"

namespace molt::host {

/// How much a worker may do in one time slice: a number of messages, or about 50 microseconds.
///
/// Reading the clock costs as much as a short message, so it is read after 4, 8, 16, 32... messages. That alone would
/// let many slow handlers into one slice. So a slice also ends when the cheap coarse clock has ticked, which is checked
/// after the first two messages, after every sixteenth, and at once when another thread asks.
class Budget {
 public:
  static constexpr Nanos slice_time = nanos(std::chrono::microseconds(50));

  void begin_slice(std::uint32_t messages) noexcept {
    used_ = 0;
    limit_ = messages;
    next_check_.set(1);
  }

  void spend() noexcept { ++used_; }
  [[nodiscard]] std::uint32_t used() const noexcept { return used_; }
  [[nodiscard]] bool spent() noexcept {
    if (used_ < next_check_.get()) [[likely]]
      return false;
    return check();
  }

  /// The slice is over once the running handler has returned.
  void yield() noexcept {
    limit_ = 0;
    next_check_.set(1);
  }
  [[nodiscard]] bool has_yielded() const noexcept { return limit_ == 0; }

  /// After the worker has slept, so that the ticks that it missed do not end its next slice.
  void skip_ticks() noexcept { tick_ = read_clock(CLOCK_MONOTONIC_COARSE); }

  /// Any thread: there is other work to do, so check the clock after the running handler.
  void interrupt() noexcept {
    if (next_check_.get() > 1) next_check_.set(1);
  }

 private:
  bool check() noexcept;

  std::uint32_t used_ = 0;
  std::uint32_t limit_ = 0;
  RelaxedAtomic<std::uint32_t> next_check_;
  Nanos began_ = 0;
  /// The coarse clock, as last read.
  Nanos tick_ = 0;
};

}  // namespace molt::host
