#pragma once

#include "base/relaxed_atomic.hpp"
#include "sched/runnable.hpp"

namespace molt::host {

/// First in, first out, linked through the runnables themselves. Only empty() is thread-safe.
class ReadyQueue {
 public:
  [[nodiscard]] bool empty() const noexcept { return head_.get() == nullptr; }

  void push(Runnable& runnable) noexcept {
    runnable.next_ready_ = nullptr;
    if (tail_ != nullptr) {
      tail_->next_ready_ = &runnable;
    } else {
      head_.set(&runnable);
    }
    tail_ = &runnable;
  }

  Runnable& pop() noexcept {
    Runnable& first = *head_.get();
    head_.set(first.next_ready_);
    if (first.next_ready_ == nullptr) tail_ = nullptr;
    return first;
  }

 private:
  RelaxedAtomic<Runnable*> head_;
  Runnable* tail_ = nullptr;
};

}  // namespace molt::host
