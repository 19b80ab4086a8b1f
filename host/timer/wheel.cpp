#include "timer/wheel.hpp"

namespace molt::host {

void Wheel::link(Alarm*& head, Alarm& alarm) noexcept {
  alarm.next = head;
  alarm.link = &head;
  if (head != nullptr) head->link = &alarm.next;
  head = &alarm;
}

void Wheel::remove(Alarm& alarm) noexcept {
  if (alarm.link == nullptr) return;
  *alarm.link = alarm.next;
  if (alarm.next != nullptr) alarm.next->link = alarm.link;
  alarm.link = nullptr;
}

void Wheel::reverse_into(Alarm*& from, Alarm*& into) noexcept {
  for (Alarm* alarm = std::exchange(from, nullptr); alarm != nullptr;) link(into, *std::exchange(alarm, alarm->next));
}

void Wheel::add(Alarm& alarm, std::uint64_t tick) noexcept {
  remove(alarm);
  alarm.tick = static_cast<std::int64_t>(tick - now_) > 0 ? tick : now_ + 1;
  place(alarm);
}

/// The highest bit in which the alarm's tick differs from now picks the level.
void Wheel::place(Alarm& alarm) noexcept {
  const std::uint64_t differing = alarm.tick ^ now_;
  if (differing < near_.size()) return link(near_[alarm.tick % near_.size()], alarm);
  unsigned level = 0;
  while (level + 1 < levels && differing >> shift(level + 1) != 0) ++level;
  link(far_[level][(alarm.tick >> shift(level)) % far_[level].size()], alarm);
}

std::optional<std::uint64_t> Wheel::ticks_to_next() const noexcept {
  if (due_ != nullptr) return 0;
  for (std::uint64_t ahead = 1; (now_ + ahead) % near_.size() != 0; ++ahead) {
    if (near_[(now_ + ahead) % near_.size()] != nullptr) return ahead;
  }
  for (unsigned level = 0; level < levels; ++level) {
    const std::uint64_t current = now_ >> shift(level);
    for (std::uint64_t slot = current + 1; slot <= current + far_[level].size(); ++slot) {
      if (far_[level][slot % far_[level].size()] != nullptr) return (slot << shift(level)) - now_;
    }
  }
  return std::nullopt;
}

void Wheel::enter_tick() noexcept {
  for (unsigned level = levels; level-- > 0;) {
    if (now_ % (std::uint64_t{1} << shift(level)) != 0) continue;
    Alarm* oldest = nullptr;
    reverse_into(far_[level][(now_ >> shift(level)) % far_[level].size()], oldest);
    while (oldest != nullptr) place(*std::exchange(oldest, oldest->next));
  }
  reverse_into(near_[now_ % near_.size()], due_);
}

Alarm* Wheel::pop_due(std::uint64_t tick) noexcept {
  while (due_ == nullptr) {
    if (static_cast<std::int64_t>(tick - now_) <= 0) return nullptr;
    now_ += std::min(tick - now_, ticks_to_next().value_or(UINT64_MAX));
    enter_tick();
  }
  Alarm* alarm = due_;
  remove(*alarm);
  return alarm;
}

}  // namespace molt::host
