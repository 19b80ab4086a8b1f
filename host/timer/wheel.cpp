#include "timer/wheel.hpp"

namespace molt::host {
namespace {

void prefetch_ahead(const std::vector<Alarm*>& alarms, std::size_t index) {
  if (index + 16 < alarms.size()) __builtin_prefetch(alarms[index + 16], 1);
}

void append_alarm(AlarmSlot& slot, Alarm& alarm) {
  // Closing the gaps only when the array would grow, and is half gaps, keeps both adding and removing O(1).
  if (slot.alarms.size() == slot.alarms.capacity() && slot.live < slot.alarms.size() / 2) {
    std::erase(slot.alarms, nullptr);
    for (std::size_t i = 0; i < slot.alarms.size(); ++i) slot.alarms[i]->index = i;
  }
  alarm.slot = &slot;
  alarm.index = slot.alarms.size();
  slot.alarms.push_back(&alarm);
  ++slot.live;
}

}  // namespace

void Wheel::remove(Alarm& alarm) noexcept {
  AlarmSlot* slot = std::exchange(alarm.slot, nullptr);
  if (slot == nullptr) return;
  slot->alarms[alarm.index] = nullptr;
  if (--slot->live > 0) return;
  slot->alarms.clear();
  if (slot->alarms.capacity() > 256) slot->alarms = std::vector<Alarm*>();
}

void Wheel::add(Alarm& alarm, std::uint64_t tick) {
  remove(alarm);
  alarm.tick = static_cast<std::int64_t>(tick - now_) > 0 ? tick : now_ + 1;
  place(alarm);
}

/// The highest bit in which the alarm's tick differs from now picks the level.
void Wheel::place(Alarm& alarm) {
  const std::uint64_t differing = alarm.tick ^ now_;
  if (differing < near_.size()) return append_alarm(near_[alarm.tick % near_.size()], alarm);
  unsigned level = 0;
  while (level + 1 < levels && differing >> shift(level + 1) != 0) ++level;
  append_alarm(far_[level][(alarm.tick >> shift(level)) % far_[level].size()], alarm);
}

std::optional<std::uint64_t> Wheel::ticks_to_next() const noexcept {
  for (std::uint64_t slot = now_ % near_.size(); slot < near_.size(); ++slot) {
    if (near_[slot].live > 0) return slot - (now_ % near_.size());
  }
  for (unsigned level = 0; level < levels; ++level) {
    const std::uint64_t passed = now_ >> shift(level);
    for (std::uint64_t slot = passed + 1; slot <= passed + far_[level].size(); ++slot) {
      if (far_[level][slot % far_[level].size()].live > 0) return (slot << shift(level)) - now_;
    }
  }
  return std::nullopt;
}

void Wheel::cascade() {
  for (unsigned level = levels; level-- > 0;) {
    if (now_ % (std::uint64_t{1} << shift(level)) != 0) continue;
    const AlarmSlot slot = std::exchange(far_[level][(now_ >> shift(level)) % far_[level].size()], {});
    for (std::size_t i = 0; i < slot.alarms.size(); ++i) {
      prefetch_ahead(slot.alarms, i);
      if (slot.alarms[i] != nullptr) place(*slot.alarms[i]);
    }
  }
}

Alarm* Wheel::pop_due(std::uint64_t tick) {
  while (current().live == 0) {
    if (static_cast<std::int64_t>(tick - now_) <= 0) return nullptr;
    now_ += std::min(tick - now_, ticks_to_next().value_or(UINT64_MAX));
    popped_ = 0;
    cascade();
  }
  const std::vector<Alarm*>& due = current().alarms;
  while (due[popped_] == nullptr) ++popped_;
  prefetch_ahead(due, popped_);
  Alarm* alarm = due[popped_];
  remove(*alarm);
  return alarm;
}

}  // namespace molt::host
