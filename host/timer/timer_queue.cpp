#include "timer/timer_queue.hpp"

namespace molt::host {

TimerQueue::TimerQueue(const Clock& clock, Nanos tick, Fire fire)
    : clock_(clock), tick_(tick), fire_(std::move(fire)), wheel_(static_cast<std::uint64_t>(clock.steady() / tick)) {}

std::unique_lock<SpinLock> TimerQueue::lock_as_waiter() {
  std::unique_lock lock(lock_, std::try_to_lock);
  if (!lock) [[unlikely]] {
    ++waiters_;
    lock.lock();
    --waiters_;
  }
  return lock;
}

/// A spin lock is not fair: without this pause, a long cascade would win the lock again after every batch.
void TimerQueue::let_waiters_in() const {
  constexpr int most_pauses = 512;
  for (int pauses = 0; pauses < most_pauses && waiters_.load(std::memory_order_relaxed) > 0; ++pauses) relax_cpu();
}

void TimerQueue::arm(Alarm& alarm, Nanos due) {
  const auto tick = static_cast<std::uint64_t>(((due - 1) / tick_) + 1);  // rounded up: never early
  std::unique_lock lock = lock_as_waiter();
  wheel_.add(alarm, tick);
  if (alarm.tick >= wake_at_) return;
  wake_at_ = alarm.tick;
  lock.unlock();
  parker_.unpark();
}

void TimerQueue::disarm(Alarm& alarm) {
  const std::unique_lock lock = lock_as_waiter();
  Wheel::remove(alarm);
}

Nanos TimerQueue::fire_due() {
  const Nanos now = clock_.steady();
  const auto tick = static_cast<std::uint64_t>(now / tick_);
  for (;;) {
    // In batches, so that the lock is neither held while firing nor taken for each alarm.
    std::array<Due, 256> batch;
    std::size_t count = 0;
    std::unique_lock lock(lock_);
    while (const Alarm* alarm = count < batch.size() ? wheel_.pop_due(tick) : nullptr)
      batch[count++] = {alarm->owner, alarm->id};
    if (count == 0 && !wheel_.cascading()) {
      const std::optional<std::uint64_t> ahead = wheel_.ticks_to_next();
      wake_at_ = ahead ? wheel_.now() + *ahead : UINT64_MAX;
      return wake_at_ < static_cast<std::uint64_t>(never / tick_) ? static_cast<Nanos>(wake_at_) * tick_ : never;
    }
    lock.unlock();
    if (count == 0) {
      let_waiters_in();
    } else {
      fire_(std::span(batch).first(count), now);
    }
  }
}

}  // namespace molt::host
