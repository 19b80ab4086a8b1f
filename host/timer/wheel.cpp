#include "timer/wheel.hpp"

#include <memory>
#include <utility>

namespace molt::host {

Wheel::~Wheel() {
  for (Slot& slot : slots_) slot.clear_and_dispose(std::default_delete<AlarmBlock>());
  cascading_.clear_and_dispose(std::default_delete<AlarmBlock>());
}

void Wheel::append(Slot& slot, Alarm& alarm) {
  if (slot.empty() || slot.back().end == slot.back().alarms.size()) slot.push_back(*new AlarmBlock);
  AlarmBlock& block = slot.back();
  alarm.block = &block;
  alarm.index = block.end++;
  block.alarms[alarm.index] = &alarm;
  ++block.live;
}

void Wheel::remove(Alarm& alarm) noexcept {
  AlarmBlock* block = std::exchange(alarm.block, nullptr);
  if (block == nullptr) return;
  block->alarms[alarm.index] = nullptr;
  if (--block->live == 0) delete block;  // which takes it out of its slot
}

Alarm& Wheel::pop_front(Slot& slot) noexcept {
  constexpr int prefetch_distance = 16;
  AlarmBlock& block = slot.front();
  if (block.begin == 0) {
    for (int i = 1; i < std::min<int>(prefetch_distance, block.end); ++i)
      __builtin_prefetch(block.alarms[static_cast<std::size_t>(i)], 1);
  }
  while (block.alarms[block.begin] == nullptr) ++block.begin;
  if (block.begin + prefetch_distance < block.end) __builtin_prefetch(block.alarms[block.begin + prefetch_distance], 1);
  // remove() would find the block through the alarm, and so wait for its cache miss.
  Alarm& alarm = *block.alarms[block.begin++];
  alarm.block = nullptr;
  if (--block.live == 0) delete &block;
  return alarm;
}

void Wheel::add(Alarm& alarm, std::uint64_t tick) {
  remove(alarm);
  alarm.tick = static_cast<std::int64_t>(tick - now_) > 0 ? tick : now_ + 1;
  append(cascading() ? cascading_ : slot_for(alarm.tick), alarm);
}

/// The highest bit in which the tick differs from now picks the level.
Wheel::Slot& Wheel::slot_for(std::uint64_t tick) noexcept {
  const std::uint64_t differing = tick ^ now_;
  if (differing < near_slots) return slots_[tick % near_slots];
  unsigned level = 0;
  while (level + 1 < levels && differing >> shift(level + 1) != 0) ++level;
  return slots_[far_slot(level, tick >> shift(level))];
}

std::optional<std::uint64_t> Wheel::ticks_to_next() const noexcept {
  if (cascading()) return 0;
  for (std::uint64_t slot = now_ % near_slots; slot < near_slots; ++slot) {
    if (!slots_[slot].empty()) return slot - (now_ % near_slots);
  }
  for (unsigned level = 0; level < levels; ++level) {
    const std::uint64_t passed = now_ >> shift(level);
    for (std::uint64_t slot = passed + 1; slot <= passed + level_slots; ++slot) {
      if (!slots_[far_slot(level, slot)].empty()) return (slot << shift(level)) - now_;
    }
  }
  return std::nullopt;
}

void Wheel::begin_cascade() noexcept {
  for (unsigned level = levels; level-- > 0;) {
    if (now_ % (std::uint64_t{1} << shift(level)) == 0)
      cascading_.splice(cascading_.end(), slots_[far_slot(level, now_ >> shift(level))]);
  }
}

void Wheel::continue_cascade() {
  constexpr int batch = 256;
  for (int moved = 0; moved < batch && cascading(); ++moved) {
    Alarm& alarm = pop_front(cascading_);
    append(slot_for(alarm.tick), alarm);
  }
}

Alarm* Wheel::pop_due(std::uint64_t tick) {
  for (;;) {
    if (cascading()) [[unlikely]] {
      continue_cascade();
      if (cascading()) return nullptr;
    }
    if (Slot& due = slots_[now_ % near_slots]; !due.empty()) return &pop_front(due);
    if (static_cast<std::int64_t>(tick - now_) <= 0) return nullptr;
    now_ += std::min(tick - now_, ticks_to_next().value_or(UINT64_MAX));
    begin_cascade();
  }
}

}  // namespace molt::host
