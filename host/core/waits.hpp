#pragma once

#include "core/clock.hpp"
#include "core/slots.hpp"

namespace molt::host {

/// One service's pending calls, sleeps and deadlines. Only its own turn touches them, so a call that is answered in
/// time takes no lock and never reaches the timer wheel: the service keeps one alarm there, for the earliest.
class Waits {
 public:
  enum class Purpose : std::uint8_t { answer, sleep, start_deadline, stop_deadline, hold_deadline };

  struct Wait {
    std::uint64_t id = 0;
    std::uint64_t tag = 0;
    Nanos deadline = 0;
    std::uint32_t heap_index = 0;
    Purpose purpose = Purpose::answer;
    std::uint16_t trace = 0;
  };

  explicit Waits(std::uint64_t first_serial = 0) noexcept : slots_(first_serial) {}

  /// Null at the limit.
  [[gnu::always_inline]] Wait* add(Wait entry) {
    Wait* wait = slots_.add();
    if (wait == nullptr) return nullptr;
    entry.id = wait->id;
    *wait = entry;
    answers_ += entry.purpose == Purpose::answer ? 1 : 0;
    heap_.push_back(wait);
    sift_up(heap_.size() - 1, wait);
    return wait;
  }

  [[nodiscard]] Wait* find(std::uint64_t id) const noexcept { return slots_.find(id); }

  [[gnu::always_inline]] void remove(Wait& wait) noexcept {
    Wait* last = heap_.back();
    heap_.pop_back();
    if (last != &wait) sift_up(sift_down(wait.heap_index, last), last);
    answers_ -= wait.purpose == Purpose::answer ? 1 : 0;
    slots_.remove(wait);
  }

  /// Takes away its deadline.
  void postpone(Wait& wait) noexcept {
    wait.deadline = INT64_MAX;
    place(sift_down(wait.heap_index, &wait), &wait);
  }

  [[nodiscard]] std::uint32_t size() const noexcept { return slots_.size(); }
  /// The one with the earliest deadline, or null.
  [[nodiscard]] Wait* earliest() const noexcept { return heap_.empty() ? nullptr : heap_.front(); }
  /// How many wait for someone else, and not just for time to pass.
  [[nodiscard]] std::uint32_t answers() const noexcept { return answers_; }

 private:
  /// Ids rise, so of two that are due together the older goes first.
  static bool before(const Wait* a, const Wait* b) noexcept {
    return a->deadline != b->deadline ? a->deadline < b->deadline : a->id < b->id;
  }

  void place(std::size_t index, Wait* wait) noexcept {
    heap_[index] = wait;
    wait->heap_index = static_cast<std::uint32_t>(index);
  }

  void sift_up(std::size_t hole, Wait* wait) noexcept {
    for (; hole > 0 && before(wait, heap_[(hole - 1) / 2]); hole = (hole - 1) / 2) place(hole, heap_[(hole - 1) / 2]);
    place(hole, wait);
  }

  /// Returns where the hole ends up.
  std::size_t sift_down(std::size_t hole, const Wait* wait) noexcept {
    for (std::size_t child = (2 * hole) + 1; child < heap_.size(); child = (2 * hole) + 1) {
      if (child + 1 < heap_.size() && before(heap_[child + 1], heap_[child])) ++child;
      if (!before(heap_[child], wait)) break;
      place(std::exchange(hole, child), heap_[child]);
    }
    return hole;
  }

  Slots<Wait> slots_;
  std::vector<Wait*> heap_;
  std::uint32_t answers_ = 0;
};

}  // namespace molt::host
