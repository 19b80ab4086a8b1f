// How the coroutines of one service wait for each other. Keep these in `transient`.
#pragma once

#include <molt/detail/runtime.hpp>

namespace molt {

class Service;

namespace detail {

/// A coroutine's place in the queue of a Condition or a Lock.
struct Ticket : Link {
  explicit Ticket(Wait& holder) noexcept : wait(holder) {}

  void grant() noexcept {
    granted = true;
    unlink();
    wait.wake();
  }

  Wait& wait;
  bool granted = false;
};

}  // namespace detail

/// What `co_await wait(condition)` waits on. A wake-up with nobody waiting is not remembered.
class Condition {
 public:
  Condition() = default;
  Condition(const Condition&) = delete;
  Condition& operator=(const Condition&) = delete;
  ~Condition() { wake_all(); }

  /// Wakes the coroutine that has waited longest. It runs when the current one returns or suspends.
  void wake_one() noexcept {
    if (!queue_.alone()) static_cast<detail::Ticket*>(queue_.next())->grant();
  }
  void wake_all() noexcept {
    while (!queue_.alone()) wake_one();
  }

 private:
  friend class Service;

  class [[nodiscard]] Awaiter final : detail::HostWait {
   public:
    Awaiter(detail::Runtime& owner, Condition& condition, std::int64_t timeout, std::source_location place)
        : HostWait(owner, "a condition", place), condition_(condition), timeout_(timeout) {}

    static bool await_ready() noexcept { return false; }
    void await_suspend(std::coroutine_handle<> waiter) {
      if (timeout_ != MOLT_FOREVER) id = detail::host().sleep(runtime.context(), timeout_, tag());
      condition_.queue_.push_back(ticket_);
      suspend(waiter);
    }
    bool await_resume() {
      if (id != 0) detail::host().cancel_wait(runtime.context(), std::exchange(id, 0));
      return ticket_.granted;
    }

   private:
    void complete(const molt_message& /*outcome*/) override { ticket_.unlink(); }

    Condition& condition_;
    std::int64_t timeout_;
    detail::Ticket ticket_{*this};
  };

  detail::Link queue_;
};

/// Keeps other coroutines out of a section that spans a co_await: `auto guard = co_await acquire(lock);`.
/// First come, first served, and not recursive. It must outlive its guards and waiters.
class Lock {
 public:
  class [[nodiscard]] Guard {
   public:
    Guard(Guard&& other) noexcept : lock_(std::exchange(other.lock_, nullptr)) {}
    Guard& operator=(Guard&&) = delete;
    ~Guard() {
      if (lock_ != nullptr) lock_->release();
    }

   private:
    friend class Lock;
    explicit Guard(Lock& lock) noexcept : lock_(&lock) {}

    Lock* lock_;
  };

 private:
  friend class Service;

  class [[nodiscard]] Awaiter : detail::Wait {
   public:
    Awaiter(detail::Runtime& owner, Lock& lock, std::source_location place)
        : Wait(owner, "a lock", place), lock_(lock) {}
    Awaiter(const Awaiter&) = delete;
    Awaiter& operator=(const Awaiter&) = delete;
    /// A coroutine can be cancelled between being handed the lock and running.
    ~Awaiter() {
      if (ticket_.granted) lock_.release();
    }

    bool await_ready() noexcept { return !std::exchange(lock_.held_, true); }
    void await_suspend(std::coroutine_handle<> waiter) noexcept {
      lock_.queue_.push_back(ticket_);
      suspend(waiter);
    }
    Guard await_resume() noexcept {
      ticket_.granted = false;
      return Guard(lock_);
    }

   private:
    Lock& lock_;
    detail::Ticket ticket_{*this};
  };

  void release() noexcept {
    held_ = !queue_.alone();
    if (held_) static_cast<detail::Ticket*>(queue_.next())->grant();
  }

  detail::Link queue_;
  bool held_ = false;
};

}  // namespace molt
