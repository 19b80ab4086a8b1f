#include "core/timers.hpp"

#include <algorithm>

namespace molt::host {

std::uint64_t Timers::set(bool on_wall_clock, Nanos when, Nanos period, std::uint64_t type, std::string_view payload) {
  Slot* timer = slots_.add();
  if (timer == nullptr) return 0;
  when = std::max<Nanos>(when, 0);
  timer->due = on_wall_clock ? when : later(clock_.steady(), when);
  timer->period = std::max<Nanos>(period, 0);
  timer->type = type;
  timer->payload = payload;
  timer->on_wall_clock = on_wall_clock;
  arm(*timer);
  return timer->id;
}

void Timers::arm(Slot& timer) {
  Nanos due = timer.due;
  if (timer.on_wall_clock) {
    // The wall clock can be set, so it is consulted again at least once a minute.
    const Nanos left = std::clamp<Nanos>(due - clock_.wall(), 0, nanos(std::chrono::minutes(1)));
    due = clock_.steady() + left;
  }
  alarms_.arm(timer.alarm, due, owner_, timer.id);
}

bool Timers::cancel(std::uint64_t id) {
  Slot* timer = slots_.find(id);
  if (timer == nullptr) return false;
  alarms_.disarm(timer->alarm);
  std::string().swap(timer->payload);
  slots_.remove(*timer);
  return true;
}

void Timers::clear() {
  slots_.each([&](const Slot& timer) { cancel(timer.id); });
}

bool Timers::fire(std::uint64_t id, std::uint64_t& type, std::string& payload) {
  Slot* timer = slots_.find(id);
  if (timer == nullptr) return false;
  if (timer->on_wall_clock && clock_.wall() < timer->due) {
    arm(*timer);
    return false;
  }
  type = timer->type;
  if (timer->period == 0) {
    payload = std::move(timer->payload);
    slots_.remove(*timer);
    return true;
  }
  payload = timer->payload;
  // The next beat of the original rhythm that is still to come.
  const Nanos now = std::max(timer->due, timer->on_wall_clock ? clock_.wall() : clock_.steady());
  timer->due = later(now - ((now - timer->due) % timer->period), timer->period);
  arm(*timer);
  return true;
}

}  // namespace molt::host
