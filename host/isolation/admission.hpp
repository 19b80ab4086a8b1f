#pragma once

#include <mutex>
#include <vector>

#include "core/driver.hpp"

namespace molt::host {

/// Limits how many of a generation's handlers can be slow at once. Each takes a thread on both sides, and a thousand
/// services that all loop for ever must not take a thousand. Thread-safe.
class Admission {
 public:
  /// One slow handler. The node has one more worker meanwhile.
  class Slow {
   public:
    explicit Slow(Admission& admission) : admission_(admission) {
      ++admission_.slow_;
      substitute_ = admission_.driver_.substitute();
    }
    Slow(const Slow&) = delete;
    Slow& operator=(const Slow&) = delete;
    ~Slow() {
      std::unique_lock lock(admission_.mutex_);
      --admission_.slow_;
      const std::vector<Runnable*> waiting = std::exchange(admission_.waiting_, {});
      lock.unlock();
      for (Runnable* service : waiting) admission_.driver_.ready(*service);
    }

   private:
    Admission& admission_;
    std::shared_ptr<void> substitute_;
  };

  Admission(Driver& driver, unsigned limit) noexcept : driver_(driver), limit_(limit) {}

  /// As Isolation::admit.
  bool admit(Runnable& service) {
    if (slow_.load(std::memory_order_relaxed) < limit_) return true;
    const std::lock_guard guard(mutex_);
    if (slow_ < limit_) return true;
    waiting_.push_back(&service);
    return false;
  }

 private:
  Driver& driver_;
  const unsigned limit_;
  /// It falls only under the mutex, so nobody is left waiting.
  std::atomic<unsigned> slow_{0};
  std::mutex mutex_;
  std::vector<Runnable*> waiting_;
};

}  // namespace molt::host
