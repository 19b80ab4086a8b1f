#include "node/monitor.hpp"

#include <random>

#include "core/log.hpp"
#include "core/message_names.hpp"
#include "core/router.hpp"
#include "node/stack.hpp"
#include "schema/words.hpp"

namespace molt::host {

Monitor::Monitor(Scheduler& scheduler, const ServiceTable& services, const Router& router,
                 const MessageNames& message_names, Log& log, Nanos stall_after)
    : scheduler_(scheduler),
      services_(services),
      router_(router),
      message_names_(message_names),
      log_(log),
      stall_after_(stall_after),
      samples_(scheduler.workers().size()),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

void Monitor::run(const std::stop_token& stop) {
  pthread_setname_np(pthread_self(), "molt-monitor");
  constexpr Nanos while_busy = nanos(std::chrono::milliseconds(10));
  const Nanos while_idle = std::clamp(stall_after_ / 4, while_busy, nanos(std::chrono::milliseconds(250)));
  std::mutex mutex;
  std::condition_variable_any stopped;
  std::unique_lock lock(mutex);
  std::minstd_rand random(std::random_device{}());
  for (Nanos interval = while_idle; !stop.stop_requested();) {
    // Uneven, so that the samples do not fall in step with a service's tick.
    const Nanos pause = std::uniform_int_distribution<Nanos>(interval / 2, 3 * interval / 2)(random);
    stopped.wait_for(lock, stop, std::chrono::nanoseconds(pause), [] { return false; });
    interval = sample(std::min(pause, 2 * while_busy)) ? while_busy : std::min(2 * interval, while_idle);
  }
}

bool Monitor::sample(Nanos weight) {
  const Nanos now = read_clock(CLOCK_MONOTONIC);
  bool active = false;
  std::vector<std::function<void()>> warnings;
  std::unique_lock lock(mutex_);
  for (std::size_t i = 0; i < samples_.size(); ++i) {
    Scheduler::Worker& worker = scheduler_.workers()[i];
    Sample& last = samples_[i];
    const std::uint64_t turns = worker.turns.get();
    Runnable* running = worker.running.load(std::memory_order_acquire);
    std::optional<Snapshot> service;
    if (running != nullptr) {
      services_.visit(Service::mailbox_in(running).owner(), [&](Service& seen) {
        seen.stats().add_busy(weight);
        service = seen.snapshot();
      });
    }
    active |= running != nullptr || turns != last.turns;
    if (!service || turns != last.turns || service->messages != last.messages || last.since == 0) {
      last = {service ? service->id : 0, turns,        service ? service->messages : 0,
              service ? now : 0,         stall_after_, false};
    } else if (const Nanos duration = now - last.since; duration >= last.warn_after) {
      stalls_ += last.warn_after == stall_after_ ? 1 : 0;
      last.stalled = !service->isolated;  // or else a substitute is doing the worker's work
      last.warn_after = later(duration, duration);
      warnings.emplace_back([this, &worker, seen = *service, duration] { warn(worker, seen, duration); });
    }
  }
  all_stalled_ = std::ranges::all_of(samples_, &Sample::stalled);
  // One that has been at it for a moment may be stuck too, and then the logger would get no turn.
  all_stuck_ = std::ranges::all_of(samples_, [&](const Sample& each) { return each.since != 0 && each.since < now; });
  lock.unlock();
  for (const auto& warning : warnings) warning();
  return active;
}

Nanos Monitor::time_in_handler(ServiceId service) const {
  const std::lock_guard guard(mutex_);
  const auto found = std::ranges::find(samples_, service, &Sample::service);
  return found != samples_.end() ? read_clock(CLOCK_MONOTONIC) - found->since : 0;
}

void Monitor::warn(Scheduler::Worker& worker, const Snapshot& service, Nanos duration) {
  const auto say = [this, id = service.id](const std::string& text) {
    if (all_stuck_ || id == router_.resolve("logger")) Log::write_to_stderr(Level::warn, "molt", text);
    log_.write(Level::warn, 0, text);
  };
  const std::string label = router_.label(service.id);
  const Generation& code = *service.generation;
  say(fmt::format("{} is stalled: {} generation {} has been in {} for {}", label, code.module, code.number,
                  service.handling != 0 ? message_names_.of(service.handling) : "a coroutine or a lifecycle function",
                  duration_text(duration)));
  if (service.isolated) return;  // the worker only waits, and the child's stack comes at hang_after
  // The generation is kept, so that its file is still there to look the addresses up in.
  describer_.submit([say, label, stack = stack_of(worker.thread), kept = service.generation] {
    for (const std::string& line : describe_stack(stack)) say(fmt::format("stack of {}: {}", label, line));
  });
}

}  // namespace molt::host
