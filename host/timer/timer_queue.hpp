// Wheels behind locks. An owner's alarms are all on one wheel, and so keep their order, while workers that arm alarms
// at the same time seldom meet.
//
// It has no thread: whoever drives it calls fire_due(), and then parks until the time that this returned. Arming an
// alarm that is earlier than `wake_at_` unparks the driver. That is at its highest before the driver looks at the first
// wheel, so whoever arms one that it has passed sees either that or the new time. A Parker remembers an unpark, so none
// is lost between the driver's last look and its parking.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "base/parker.hpp"
#include "base/spin_lock.hpp"
#include "timer/wheel.hpp"

namespace molt::host {

class TimerQueue final : public Alarms {
 public:
  /// What is reported of an alarm that is due.
  struct Due {
    std::uint64_t owner;
    std::uint64_t id;
  };
  using Fire = std::function<void(std::span<const Due> alarms, Nanos now)>;

  /// `workers` is how many threads may be arming alarms at once.
  TimerQueue(const Clock& clock, Nanos tick, unsigned workers, Fire fire);

  void arm(Alarm& alarm, Nanos due) override;
  void disarm(Alarm& alarm) override;

  /// Passes all that is due to `fire`, without a lock, and each owner's in order. Returns when to call it again, or
  /// `never`.
  Nanos fire_due();
  /// Unparked when that time has become earlier.
  Parker& parker() noexcept { return parker_; }

 private:
  static constexpr std::uint64_t no_tick = UINT64_MAX;

  struct alignas(64) Shard {
    explicit Shard(std::uint64_t now) noexcept : wheel(now) {}

    std::unique_lock<SpinLock> lock_as_waiter();
    void let_waiters_in() const;

    SpinLock lock;
    std::atomic<std::uint32_t> waiters{0};
    /// The wheel has nothing to do before this tick.
    std::uint64_t next_tick = no_tick;
    Wheel wheel;
  };

  Shard& shard_of(const Alarm& alarm) noexcept { return *shards_[alarm.owner & (shards_.size() - 1)]; }
  /// Returns its next tick.
  std::uint64_t fire_due(Shard& shard, Nanos now);

  const Clock& clock_;
  const Nanos tick_;
  const Fire fire_;
  /// A power of two of them.
  std::vector<std::unique_ptr<Shard>> shards_;

  alignas(64) std::atomic<std::uint64_t> wake_at_{no_tick};
  Parker parker_;
};

}  // namespace molt::host
