#pragma once

#include <atomic>
#include <memory>

namespace molt::host {

/// An object that costs one pointer until it is first needed. One thread at a time makes and destroys it. Other threads
/// may get() it, if something else keeps it from being destroyed meanwhile.
template <class T>
class Lazy {
 public:
  Lazy() = default;
  Lazy(const Lazy&) = delete;
  Lazy& operator=(const Lazy&) = delete;
  ~Lazy() { take(); }

  /// Null if it has not been made.
  [[nodiscard]] T* get() const noexcept { return object_.load(std::memory_order_acquire); }

  /// `make()` returns a std::unique_ptr<T>.
  template <class Make = std::unique_ptr<T> (*)()>
  T& get_or_make(Make make = [] { return std::make_unique<T>(); }) {
    if (get() == nullptr) [[unlikely]]
      object_.store(make().release(), std::memory_order_release);
    return *get();
  }

  std::unique_ptr<T> take() noexcept {
    std::unique_ptr<T> taken(get());
    object_.store(nullptr, std::memory_order_relaxed);
    return taken;
  }

 private:
  std::atomic<T*> object_{nullptr};
};

}  // namespace molt::host
