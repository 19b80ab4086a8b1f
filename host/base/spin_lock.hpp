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

/// Gives this core to a thread that is being waited for. sched_yield() would do, but after it a thread can wait
/// milliseconds for the kernel's next tick.
inline void short_sleep() noexcept { std::this_thread::sleep_for(std::chrono::microseconds(10)); }

/// For sections of a few dozen instructions. It takes one atomic operation where a mutex takes two, and one byte.
class SpinLock {
 public:
  void lock() noexcept {
    if (held_.exchange(true, std::memory_order_acquire)) [[unlikely]]
      lock_slowly();
  }
  bool try_lock() noexcept { return !held_.exchange(true, std::memory_order_acquire); }
  void unlock() noexcept { held_.store(false, std::memory_order_release); }

 private:
  /// Backs off exponentially, because each try takes the cache line away from the holder.
  [[gnu::noinline]] void lock_slowly() noexcept {
    for (int pauses = 16;; pauses = std::min(2 * pauses, most_pauses)) {
      for (int i = 0; i < pauses; ++i) relax_cpu();
      if (!held_.load(std::memory_order_relaxed) && !held_.exchange(true, std::memory_order_acquire)) return;
      // With more threads than cores the holder may be off its core, and spinning would only keep it off.
      if (pauses == most_pauses) short_sleep();
    }
  }

  static constexpr int most_pauses = 256;

  std::atomic<bool> held_{false};
};

}  // namespace molt::host
