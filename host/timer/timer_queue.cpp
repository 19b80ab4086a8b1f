#include "timer/timer_queue.hpp"

#include <bit>

namespace molt::host {

TimerQueue::TimerQueue(const Clock& clock, Nanos tick, unsigned workers, Fire fire)
    : clock_(clock), tick_(tick), fire_(std::move(fire)) {
  constexpr unsigned most_shards = 128;
  shards_.resize(workers <= 1 ? 1 : std::min(std::bit_ceil(4 * workers), most_shards));
  for (auto& shard : shards_) shard = std::make_unique<Shard>(static_cast<std::uint64_t>(clock.steady() / tick));
}

std::unique_lock<SpinLock> TimerQueue::Shard::lock_as_waiter() {
  std::unique_lock held(lock, std::try_to_lock);
  if (!held) [[unlikely]] {
    ++waiters;
    held.lock();
    --waiters;
  }
  return held;
}

/// A spin lock is not fair: without this pause, a long cascade would win the lock again after every batch.
void TimerQueue::Shard::let_waiters_in() const {
  constexpr int most_pauses = 512;
  for (int pauses = 0; pauses < most_pauses && waiters.load(std::memory_order_relaxed) > 0; ++pauses) relax_cpu();
}

void TimerQueue::arm(Alarm& alarm, Nanos due) {
  const auto wanted = static_cast<std::uint64_t>(((due - 1) / tick_) + 1);  // rounded up: never early
  Shard& shard = shard_of(alarm);
  std::unique_lock lock = shard.lock_as_waiter();
  shard.wheel.add(alarm, wanted);
  const std::uint64_t tick = alarm.tick;
  if (tick >= shard.next_tick) return;
  shard.next_tick = tick;
  lock.unlock();
  if (tick < wake_at_) parker_.unpark();
}

void TimerQueue::disarm(Alarm& alarm) {
  const std::unique_lock lock = shard_of(alarm).lock_as_waiter();
  Wheel::remove(alarm);
}

Nanos TimerQueue::fire_due() {
  wake_at_ = no_tick;
  const Nanos now = clock_.steady();
  std::uint64_t next = no_tick;
  for (const auto& shard : shards_) next = std::min(next, fire_due(*shard, now));
  wake_at_ = next;
  return next < static_cast<std::uint64_t>(never / tick_) ? static_cast<Nanos>(next) * tick_ : never;
}

std::uint64_t TimerQueue::fire_due(Shard& shard, Nanos now) {
  const auto tick = static_cast<std::uint64_t>(now / tick_);
  for (Wheel& wheel = shard.wheel;;) {
    // In batches, so that the lock is neither held while firing nor taken for each alarm.
    std::array<Due, 256> batch;
    std::size_t count = 0;
    std::unique_lock lock(shard.lock);
    if (shard.next_tick > tick) return shard.next_tick;
    while (const Alarm* alarm = count < batch.size() ? wheel.pop_due(tick) : nullptr)
      batch[count++] = {alarm->owner, alarm->id};
    if (count == 0 && !wheel.cascading()) {
      const std::optional<std::uint64_t> ahead = wheel.ticks_to_next();
      return shard.next_tick = ahead ? wheel.now() + *ahead : no_tick;
    }
    lock.unlock();
    if (count == 0) {
      shard.let_waiters_in();
    } else {
      fire_(std::span(batch).first(count), now);
    }
  }
}

}  // namespace molt::host
