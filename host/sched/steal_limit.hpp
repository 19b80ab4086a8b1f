#pragma once

#include <algorithm>

#include "base/clock.hpp"

namespace molt::host {

/// Whether stealing is worth trying: a token bucket of time that it may waste. Nobody can tell beforehand whether
/// runnables that are waiting have work of their own, or will only talk to those that they are taken from. So a steal
/// is judged afterwards, and one that has lost time pauses stealing for 200 times as long. A core that has slept is
/// also slow for a while, which no count shows: so a pause that follows close on another is four times as long as that.
/// Not thread-safe.
class StealLimit {
 public:
  /// How much work a runnable must bring to another core, for its cache lines to be worth fetching there.
  static constexpr Nanos move_cost = nanos(std::chrono::microseconds(3));
  /// A thief that meets its victim at one mailbox makes few moves, and yet both spend this long waiting for each other.
  static constexpr Nanos steal_cost = nanos(std::chrono::microseconds(30));
  /// What a worker spends on unparking another.
  static constexpr Nanos unpark_cost = nanos(std::chrono::microseconds(5));

  /// Its credit is enough to unpark every worker at once.
  explicit StealLimit(unsigned workers) noexcept
      : most_credit_(pause_per_loss * (steal_cost + (workers * unpark_cost))) {}

  /// A gain is a negative loss.
  void charge(Nanos loss, Nanos now) noexcept {
    const Nanos from = std::max(paused_until_, now - most_credit_);
    Nanos until = std::min(from + (pause_per_loss * loss), std::max(from, now + longest_first_pause));
    if (loss < 0) {
      last_pause_ = 0;
    } else if (until > now && paused_until_ <= now) {
      if (now - paused_until_ < last_pause_) until = std::max(until, now + std::min(4 * last_pause_, longest_pause));
      last_pause_ = 0;
    }
    paused_until_ = until;
    last_pause_ = std::max(last_pause_, until - now);
    refresh(now);
  }
  void pause(Nanos now) noexcept { charge(longest_first_pause, now); }
  /// A pause ends only here, or through a gain.
  void refresh(Nanos now) noexcept { is_paused_ = paused_until_ > now; }

  [[nodiscard]] bool is_paused() const noexcept { return is_paused_; }

 private:
  static constexpr Nanos pause_per_loss = 200;
  static constexpr Nanos longest_first_pause = nanos(std::chrono::milliseconds(40));
  static constexpr Nanos longest_pause = nanos(std::chrono::milliseconds(500));

  const Nanos most_credit_;
  Nanos paused_until_ = 0;
  Nanos last_pause_ = 0;
  bool is_paused_ = false;
};

}  // namespace molt::host
