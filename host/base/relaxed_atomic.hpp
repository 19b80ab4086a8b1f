#pragma once

#include <atomic>

namespace molt::host {

/// A value that one thread at a time writes and any thread may read. It orders no other access.
template <class T>
class RelaxedAtomic {
 public:
  [[nodiscard]] T get() const noexcept { return value_.load(std::memory_order_relaxed); }
  void set(T value) noexcept { value_.store(value, std::memory_order_relaxed); }
  void add(T amount) noexcept { set(get() + amount); }

 private:
  std::atomic<T> value_{};
};

}  // namespace molt::host
