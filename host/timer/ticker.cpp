#include "timer/ticker.hpp"

#include <sys/prctl.h>

#include "core/core.hpp"

namespace molt::host {

Ticker::Ticker(Core& core, Nanos tick)
    : core_(core), tick_(tick), wheel_(static_cast<std::uint64_t>(core.clock().steady() / tick)) {
  if (!core.clock().manual()) thread_ = std::thread([this] { run(); });
}

Ticker::~Ticker() {
  stopping_ = true;
  ring();
  if (thread_.joinable()) thread_.join();
}

void Ticker::arm(Alarm& alarm, Nanos due, ServiceId owner) {
  const auto tick = static_cast<std::uint64_t>(((due - 1) / tick_) + 1);  // rounded up: never early
  std::unique_lock lock(lock_);
  alarm.owner = owner;
  wheel_.add(alarm, tick);
  if (alarm.tick >= wake_at_) return;
  wake_at_ = alarm.tick;
  lock.unlock();
  ring();
}

void Ticker::disarm(Alarm& alarm) {
  const std::lock_guard guard(lock_);
  wheel_.remove(alarm);
}

Nanos Ticker::fire_due() {
  const Nanos now = core_.clock().steady();
  for (;;) {
    // In batches, so that the lock is neither held while posting nor taken for each alarm.
    std::array<std::pair<ServiceId, std::uint64_t>, 256> batch;
    std::size_t count = 0;
    std::unique_lock lock(lock_);
    while (const Alarm* alarm =
               count < batch.size() ? wheel_.pop_due(static_cast<std::uint64_t>(now / tick_)) : nullptr) {
      batch[count++] = {alarm->owner, alarm->id};
    }
    if (count == 0) {
      const std::optional<std::uint64_t> ahead = wheel_.ticks_to_next();
      wake_at_ = ahead ? wheel_.now() + *ahead : UINT64_MAX;
      return wake_at_ < static_cast<std::uint64_t>(INT64_MAX / tick_) ? static_cast<Nanos>(wake_at_) * tick_
                                                                      : INT64_MAX;
    }
    lock.unlock();
    for (std::size_t i = 0; i < count; ++i) {
      const auto [owner, timer] = batch[i];
      const std::uint64_t type =
          timer != 0 ? batch[std::min(i + 8, count - 1)].second : static_cast<std::uint64_t>(now);
      core_.post(owner, {.type = type, .call = timer, .kind = timer != 0 ? Kind::timer : Kind::alarm}, {});
    }
  }
}

void Ticker::ring() {
  {
    const std::lock_guard bed(bed_);
    rung_ = true;
  }
  bell_.notify_one();
}

void Ticker::run() {
  pthread_setname_np(pthread_self(), "molt-timer");
  prctl(PR_SET_TIMERSLACK, 1000);  // the usual 50 microseconds would be added to every timer's lateness
  while (!stopping_) {
    const std::chrono::steady_clock::time_point next{std::chrono::nanoseconds(fire_due())};
    std::unique_lock bed(bed_);
    bell_.wait_until(bed, next, [&] { return std::exchange(rung_, false); });
  }
}

}  // namespace molt::host
