#pragma once

#include <atomic>
#include <thread>

namespace molt::host {

inline void relax_cpu() noexcept {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// For sections of a few dozen instructions. It takes one atomic operation where a mutex takes two, and one byte.
class SpinLock {
 public:
  void lock() noexcept {
    while (held_.exchange(true, std::memory_order_acquire)) [[unlikely]]
      wait();
  }
  void unlock() noexcept { held_.store(false, std::memory_order_release); }

 private:
  [[gnu::noinline]] void wait() const noexcept {
    for (int spins = 0; held_.load(std::memory_order_relaxed); ++spins) {
      // With more threads than cores the holder may be off its core, and spinning would only keep it off.
      spins < 128 ? relax_cpu() : std::this_thread::yield();
    }
  }

  std::atomic<bool> held_{false};
};

/// A value that one thread at a time changes and any thread may look at. It orders nothing.
template <class T>
class Published {
 public:
  [[nodiscard]] T get() const noexcept { return value_.load(std::memory_order_relaxed); }
  void set(T value) noexcept { value_.store(value, std::memory_order_relaxed); }
  void add(T amount) noexcept { set(get() + amount); }

 private:
  std::atomic<T> value_{};
};

}  // namespace molt::host
