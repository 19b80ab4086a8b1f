#pragma once

#include "base/relaxed_atomic.hpp"
#include "base/slots.hpp"
#include "core/service/message.hpp"
#include "timer/alarm.hpp"

namespace molt::host {

/// What one service waits for: answers, sleeps and its own deadlines. Only its turn touches them, so a call that is
/// answered in time takes no lock and never reaches the timer wheel. One alarm there stands for the earliest deadline.
/// The newest wait enters the heap only when another begins or that alarm fires, so one call at a time never does.
class PendingCalls {
 public:
  /// The first two are the module's, and the rest the host's own.
  enum class Purpose : std::uint8_t {
    answer,
    sleep,
    start_deadline,
    stop_deadline,
    hold_deadline,
    cycle_check,
    restart,
    durability
  };

  struct Wait {
    std::uint64_t id = 0;
    /// The module's own word for it.
    std::uint64_t tag = 0;
    Nanos deadline = 0;
    /// The service of this node that was asked, or 0.
    ServiceId callee = 0;
    std::uint32_t heap_index = 0;
    Purpose purpose = Purpose::answer;
    std::uint16_t trace = 0;
  };

  PendingCalls(ServiceId owner, Alarms& alarms, std::uint64_t first_serial = 0) noexcept
      : slots_(first_serial), alarms_(alarms), alarm_{.owner = owner} {}
  PendingCalls(const PendingCalls&) = delete;
  PendingCalls& operator=(const PendingCalls&) = delete;
  ~PendingCalls() { alarms_.disarm(alarm_); }

  /// Null at the limit.
  [[gnu::always_inline]] Wait* add(const Wait& entry) {
    enter_newest();
    Wait* wait = slots_.add();
    if (wait == nullptr) return nullptr;
    // Field by field: a copy of the whole would stall on the narrow stores that have just made it.
    wait->tag = entry.tag;
    wait->deadline = entry.deadline;
    wait->callee = entry.callee;
    wait->purpose = entry.purpose;
    wait->trace = entry.trace;
    if (entry.purpose == Purpose::answer) answers_.add(1);
    newest_ = wait;
    if (entry.deadline < alarm_due_) [[unlikely]]
      arm(entry.deadline);
    return wait;
  }

  [[nodiscard]] Wait* find(std::uint64_t id) const noexcept { return slots_.find(id); }

  [[gnu::always_inline]] void remove(Wait& wait) noexcept {
    if (&wait == newest_) {
      newest_ = nullptr;
    } else {
      Wait* last = heap_.back();
      heap_.pop_back();
      if (last != &wait) sift_up(sift_down(wait.heap_index, last), last);
    }
    if (wait.purpose == Purpose::answer) answers_.set(answers_.get() - 1);
    slots_.remove(wait);
  }

  void remove_those_of_module() noexcept {
    slots_.each([&](Wait& wait) {
      if (wait.purpose <= Purpose::sleep) remove(wait);
    });
  }

  void clear_deadline(Wait& wait) noexcept {
    wait.deadline = never;
    if (&wait != newest_) place(sift_down(wait.heap_index, &wait), &wait);
  }

  /// For when the alarm has fired: removes each wait that was due by `now`, earliest first, and passes it to `expired`.
  template <class Expired>
  void expire(Nanos now, Expired expired) {
    enter_newest();
    // A wait that `expired` begins is left for the next time, so that sleeping for no time in a loop still yields.
    for (std::size_t most = heap_.size(); most > 0 && !heap_.empty() && heap_.front()->deadline <= now; --most) {
      const Wait wait = *heap_.front();
      remove(*heap_.front());
      expired(wait);
    }
    enter_newest();
    alarm_due_ = never;
    if (!heap_.empty() && heap_.front()->deadline != never) arm(heap_.front()->deadline);
  }

  /// Any thread: how many wait for someone else, and not just for time to pass.
  [[nodiscard]] std::uint32_t answers() const noexcept { return answers_.get(); }

  [[nodiscard]] std::vector<ServiceId> callees() const {
    std::vector<ServiceId> found;
    for (const Wait* wait : heap_) {
      if (wait->callee != 0) found.push_back(wait->callee);
    }
    if (newest_ != nullptr && newest_->callee != 0) found.push_back(newest_->callee);
    return found;
  }

 private:
  /// Ids rise, so of two that are due together the older goes first.
  static bool before(const Wait* a, const Wait* b) noexcept {
    return a->deadline != b->deadline ? a->deadline < b->deadline : a->id < b->id;
  }

  [[gnu::always_inline]] void enter_newest() {
    if (newest_ == nullptr) return;
    heap_.push_back(newest_);
    sift_up(heap_.size() - 1, std::exchange(newest_, nullptr));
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

  void arm(Nanos due) { alarms_.arm(alarm_, alarm_due_ = due); }

  Slots<Wait> slots_;
  Wait* newest_ = nullptr;
  RelaxedAtomic<std::uint32_t> answers_;
  /// It may be earlier than any wait needs, since removing a wait does not move the alarm.
  Nanos alarm_due_ = never;
  std::vector<Wait*> heap_;
  Alarms& alarms_;
  Alarm alarm_;
};

}  // namespace molt::host
