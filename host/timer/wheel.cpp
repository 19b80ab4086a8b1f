#include "timer/wheel.hpp"

namespace molt::host {
namespace {

void prefetch_ahead(const std::vector<Alarm*>& alarms, std::size_t index) {
  if (index + 16 < alarms.size()) __builtin_prefetch(alarms[index + 16], 1);
}

}  // namespace

void Wheel::append(std::size_t number, Alarm& alarm) {
  Slot& slot = slots_[number];
  // Closing the gaps only when the array would grow, and is half gaps, keeps both adding and removing O(1).
  if (slot.alarms.size() == slot.alarms.capacity() && slot.live < slot.alarms.size() / 2) {
    std::erase(slot.alarms, nullptr);
    for (std::uint32_t i = 0; i < slot.alarms.size(); ++i) slot.alarms[i]->index = i;
  }
  alarm.slot = static_cast<std::uint16_t>(number);
  alarm.index = static_cast<std::uint32_t>(slot.alarms.size());
  slot.alarms.push_back(&alarm);
  ++slot.live;
}

void Wheel::remove(Alarm& alarm) noexcept {
  if (alarm.slot == Alarm::unarmed) return;
  Slot* slot = &slots_[std::exchange(alarm.slot, Alarm::unarmed)];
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
  if (differing < near_slots) return append(alarm.tick % near_slots, alarm);
  unsigned level = 0;
  while (level + 1 < levels && differing >> shift(level + 1) != 0) ++level;
  append(far_slot(level, alarm.tick >> shift(level)), alarm);
}

std::optional<std::uint64_t> Wheel::ticks_to_next() const noexcept {
  for (std::uint64_t slot = now_ % near_slots; slot < near_slots; ++slot) {
    if (slots_[slot].live > 0) return slot - (now_ % near_slots);
  }
  for (unsigned level = 0; level < levels; ++level) {
    const std::uint64_t passed = now_ >> shift(level);
    for (std::uint64_t slot = passed + 1; slot <= passed + level_slots; ++slot) {
      if (slots_[far_slot(level, slot)].live > 0) return (slot << shift(level)) - now_;
    }
  }
  return std::nullopt;
}

void Wheel::cascade() {
  for (unsigned level = levels; level-- > 0;) {
    if (now_ % (std::uint64_t{1} << shift(level)) != 0) continue;
    const Slot slot = std::exchange(slots_[far_slot(level, now_ >> shift(level))], {});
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
