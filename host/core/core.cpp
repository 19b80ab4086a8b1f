#include "core/core.hpp"

namespace molt::host {
namespace {

/// An alarm with an id is one of a service's Timers. One without stands for its PendingCalls.
void post_alarms(Router& router, std::span<const TimerQueue::Due> alarms, Nanos now) {
  constexpr std::size_t prefetch_distance = 8;
  for (std::size_t i = 0; i < alarms.size(); ++i) {
    const auto [owner, timer] = alarms[i];
    if (timer == 0) {
      router.post(owner, {.kind = Kind::alarm}, as_payload(now));
    } else {
      const std::uint64_t upcoming = alarms[std::min(i + prefetch_distance, alarms.size() - 1)].id;
      router.post(owner, {.id = timer, .kind = Kind::timer}, as_payload(upcoming));
    }
  }
}

}  // namespace

Core::Core(CoreOptions given, const Clock& node_clock, Driver& node_driver)
    : options(std::move(given)),
      clock(node_clock),
      driver(node_driver),
      router(options, services, names, clock, driver, log, tracer),
      timers(clock, options.tick, options.workers, std::bind_front(post_alarms, std::ref(router))) {}

}  // namespace molt::host
