#pragma once

#include <deque>

#include "base/prefetch.hpp"
#include "base/relaxed_atomic.hpp"
#include "sched/runnable.hpp"

namespace molt::host {

/// First in, first out. It holds pointers, so that moving runnables to another queue touches none of them. Only size()
/// and empty() are thread-safe.
class ReadyQueue {
 public:
  [[nodiscard]] std::size_t size() const noexcept { return size_.get(); }
  [[nodiscard]] bool empty() const noexcept { return size() == 0; }

  void push(Runnable& runnable) {
    runnables_.push_back(&runnable);
    size_.add(1);
  }

  /// Null if it is empty.
  Runnable* pop() noexcept {
    if (empty()) return nullptr;
    Runnable* first = runnables_.front();
    runnables_.pop_front();
    size_.set(size() - 1);
    return first;
  }

  /// Those in a long queue have waited too long to be in the cache. For before each pop().
  void prefetch() const noexcept {
    if (size() < 64) return;
    prefetch_lines(runnables_[4], 4);
    runnables_[2]->prefetch();
  }

  /// The oldest ones, to the back of `other`.
  void move_to(ReadyQueue& other, std::size_t most) {
    for (; most > 0 && !empty(); --most) other.push(*pop());
  }

 private:
  RelaxedAtomic<std::size_t> size_;
  std::deque<Runnable*> runnables_;
};

}  // namespace molt::host
