#include "core/service/timers.hpp"

#include <algorithm>

namespace molt::host {

std::uint64_t Timers::set(std::uint64_t type, std::string_view payload, bool on_wall_clock, Nanos when, Nanos period) {
  Timer* timer = slots_.add();
  if (timer == nullptr) return 0;
  when = std::max<Nanos>(when, 0);
  const Nanos due = on_wall_clock ? when : later(now(), when);
  size_.set(slots_.size());
  timer->owner = owner_;
  timer->type = type;
  if (on_wall_clock || period > 0 || payload.size() > timer->payload.size()) {
    timer->details = std::make_unique<Details>(due, std::max<Nanos>(period, 0), on_wall_clock, std::string(payload));
    arm(*timer, *timer->details);
  } else {
    timer->size = static_cast<std::uint8_t>(payload.copy(timer->payload.data(), payload.size()));
    alarms_.arm(*timer, due);
  }
  return timer->id;
}

void Timers::arm(Timer& timer, const Details& details) {
  Nanos due = details.due;
  if (details.on_wall_clock) {
    // The wall clock can be set, so it is consulted again at least once a minute.
    const Nanos left = std::clamp<Nanos>(due - clock_.wall(), 0, nanos(std::chrono::minutes(1)));
    due = clock_.steady() + left;
  }
  alarms_.arm(timer, due);
}

bool Timers::cancel(std::uint64_t id) {
  Timer* timer = slots_.find(id);
  if (timer == nullptr) return false;
  alarms_.disarm(*timer);
  remove(*timer);
  return true;
}

void Timers::remove(Timer& timer) {
  timer.details.reset();
  slots_.remove(timer);
  size_.set(slots_.size());
}

bool Timers::pause(std::uint64_t id) {
  Timer* timer = slots_.find(id);
  if (timer == nullptr) return false;
  if (!timer->details)
    timer->details = std::make_unique<Details>(0, 0, false, std::string(timer->payload.data(), timer->size));
  return !std::exchange(timer->details->paused, true);
}

void Timers::resume(std::uint64_t id) {
  Timer* timer = slots_.find(id);
  if (timer == nullptr || !timer->details) return;
  timer->details->paused = false;
  if (std::exchange(timer->details->missed, false)) alarms_.arm(*timer, clock_.steady());
}

void Timers::clear() {
  slots_.each([&](const Timer& timer) { cancel(timer.id); });
}

bool Timers::fire(std::uint64_t id, std::uint64_t& type, std::string& payload) {
  Timer* timer = slots_.find(id);
  if (timer == nullptr) return false;
  type = timer->type;
  if (!timer->details) {
    payload.assign(timer->payload.data(), timer->size);
    remove(*timer);
    return true;
  }
  Details& details = *timer->details;
  if (details.paused) {
    details.missed = true;
    return false;
  }
  if (details.on_wall_clock && clock_.wall() < details.due) {
    arm(*timer, details);
    return false;
  }
  if (details.period == 0) {
    payload = std::move(details.payload);
    remove(*timer);
    return true;
  }
  payload = details.payload;
  // The next beat of the original rhythm that is still to come.
  const Nanos time = std::max(details.due, details.on_wall_clock ? clock_.wall() : clock_.steady());
  details.due = later(time - ((time - details.due) % details.period), details.period);
  arm(*timer, details);
  return true;
}

}  // namespace molt::host
