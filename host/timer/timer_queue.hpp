// The wheel behind a lock. It has no thread: whoever drives it calls fire_due(), and then parks until the time that
// this returned. Arming an earlier alarm lowers `wake_at_` under the lock and unparks the driver. A Parker remembers
// that, so no wake-up is lost between the driver's unlocking and its parking.
#pragma once

#include <functional>
#include <span>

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

  TimerQueue(const Clock& clock, Nanos tick, Fire fire);

  void arm(Alarm& alarm, Nanos due) override;
  void disarm(Alarm& alarm) override;

  /// Passes all that is due to `fire`, in order and without the lock. Returns when to call it again, or `never`.
  Nanos fire_due();
  /// Unparked when that time has become earlier.
  Parker& parker() noexcept { return parker_; }

 private:
  std::unique_lock<SpinLock> lock_as_waiter();
  void let_waiters_in() const;

  const Clock& clock_;
  const Nanos tick_;
  const Fire fire_;
  Parker parker_;

  SpinLock lock_;
  std::atomic<std::uint32_t> waiters_{0};
  std::uint64_t wake_at_ = UINT64_MAX;
  Wheel wheel_;
};

}  // namespace molt::host
