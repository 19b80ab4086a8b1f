#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <thread>

namespace molt::host {

inline void relax_cpu() noexcept {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// Lets a thread that is waited for have this core. It sleeps, since a thread that yields to a busy one waits for the
/// kernel's next tick: milliseconds.
inline void give_way() noexcept { std::this_thread::sleep_for(std::chrono::microseconds(10)); }

/// For sections of a few dozen instructions. It takes one atomic operation where a mutex takes two, and one byte.
class SpinLock {
 public:
  void lock() noexcept {
    if (held_.exchange(true, std::memory_order_acquire)) [[unlikely]]
      lock_slowly();
  }
  void unlock() noexcept { held_.store(false, std::memory_order_release); }

 private:
  /// Each look takes the cache line from the holder, who may have a run of messages to send: so look ever less often.
  [[gnu::noinline]] void lock_slowly() noexcept {
    for (int pauses = 16;; pauses = std::min(2 * pauses, most_pauses)) {
      for (int i = 0; i < pauses; ++i) relax_cpu();
      if (!held_.load(std::memory_order_relaxed) && !held_.exchange(true, std::memory_order_acquire)) return;
      // With more threads than cores the holder may be off its core, and spinning would only keep it off.
      if (pauses == most_pauses) give_way();
    }
  }

  static constexpr int most_pauses = 256;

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
