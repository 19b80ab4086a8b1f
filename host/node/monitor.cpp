#include "node/monitor.hpp"

#include <random>

#include "core/core.hpp"
#include "node/stack.hpp"
#include "schema/words.hpp"

namespace molt::host {

Monitor::Monitor(Core& core, Nanos stall_after)
    : core_(core),
      stall_after_(stall_after),
      sightings_(core.options().workers),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

void Monitor::run(const std::stop_token& stop) {
  pthread_setname_np(pthread_self(), "molt-monitor");
  constexpr Nanos while_busy = nanos(std::chrono::milliseconds(10));
  const Nanos while_idle = std::clamp(stall_after_ / 4, while_busy, nanos(std::chrono::milliseconds(250)));
  std::mutex mutex;
  std::condition_variable_any never;
  std::unique_lock lock(mutex);
  std::minstd_rand random(std::random_device{}());
  for (Nanos interval = while_idle; !stop.stop_requested();) {
    // Uneven, so that the looks do not fall in step with a service's tick.
    const Nanos pause = std::uniform_int_distribution<Nanos>(interval / 2, 3 * interval / 2)(random);
    never.wait_for(lock, stop, std::chrono::nanoseconds(pause), [] { return false; });
    interval = look(std::min(pause, 2 * while_busy)) ? while_busy : std::min(2 * interval, while_idle);
  }
}

bool Monitor::look(Nanos weight) {
  const Nanos now = read_clock(CLOCK_MONOTONIC);
  bool active = false;
  std::vector<std::function<void()>> warnings;
  for (std::size_t i = 0; i < sightings_.size(); ++i) {
    Scheduler::Worker& worker = core_.scheduler().workers()[i];
    Sighting& last = sightings_[i];
    const std::uint64_t turns = worker.turns.get();
    const Context* running = worker.running.load(std::memory_order_acquire);
    std::optional<Snapshot> service;
    if (running != nullptr) {
      core_.visit(running->mailbox.owner(), [&](Context& context) {
        context.add_busy(weight);
        service = context.snapshot();
      });
    }
    active |= running != nullptr || turns != last.turns;
    if (!service || turns != last.turns || service->messages != last.messages || last.since == 0) {
      last = {turns, service ? service->messages : 0, service ? now : 0, stall_after_, false};
    } else if (const Nanos duration = now - last.since; duration >= last.warn_after) {
      stalls_ += std::exchange(last.stalled, true) ? 0 : 1;
      last.warn_after = later(duration, duration);
      warnings.emplace_back([this, &worker, seen = *service, duration] { warn(worker, seen, duration); });
    }
  }
  all_stalled_ = std::ranges::all_of(sightings_, &Sighting::stalled);
  // One that has been at it for a moment may be stuck too, and then the logger would get no turn.
  all_stuck_ =
      std::ranges::all_of(sightings_, [&](const Sighting& each) { return each.since != 0 && each.since < now; });
  for (const auto& warning : warnings) warning();
  return active;
}

void Monitor::warn(Scheduler::Worker& worker, const Snapshot& service, Nanos duration) {
  const auto say = [this, id = service.id](const std::string& text) {
    if (all_stuck_ || id == core_.names().find("logger")) Log::write_to_stderr(Level::warn, "molt", text);
    core_.log().write(Level::warn, 0, text);
  };
  const std::string label = core_.label(service.id);
  const Generation& code = *service.generation;
  say(fmt::format("{} is stalled: {} generation {} has been in {} for {}", label, code.module, code.number,
                  service.handling != 0 ? core_.message_name(service.handling) : "a coroutine or a lifecycle function",
                  duration_text(duration)));
  // The generation is kept, so that its file is still there to look the addresses up in.
  describer_.submit([say, label, stack = stack_of(worker.thread), kept = service.generation] {
    for (const std::string& line : describe_stack(stack)) say(fmt::format("stack of {}: {}", label, line));
  });
}

}  // namespace molt::host
