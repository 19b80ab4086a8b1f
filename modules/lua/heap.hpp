#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <new>
#include <utility>

namespace molt::lua {

/// The memory of one Lua state: malloc, behind free lists for small blocks. Lua's collector frees hundreds of those at
/// once, which is more than malloc's own quick lists take.
class Heap {
 public:
  /// glibc grows a thread's arena by no more than it is asked for, with a system call each time: eight for each state.
  /// A large block that is freed at once grows it for many, and its pages are not touched.
  Heap() noexcept {
    static std::atomic<unsigned> made{0};
    if (made.fetch_add(1, std::memory_order_relaxed) % 16 != 15) return;
    void* volatile room = std::malloc(std::size_t{1} << 20U);
    std::free(room);
  }
  Heap(const Heap&) = delete;
  Heap& operator=(const Heap&) = delete;
  ~Heap() {
    for (Block* block : free_) {
      while (block != nullptr) std::free(std::exchange(block, block->next));
    }
  }

  /// As realloc. `block` may be null, and `size` is not 0.
  void* resize(void* block, std::size_t old_size, std::size_t size) noexcept {
    if (size > largest_small && (block == nullptr || old_size > largest_small)) return std::realloc(block, size);
    void* const made = allocate(size);
    if (made == nullptr || block == nullptr) return made;
    std::memcpy(made, block, std::min(old_size, size));
    release(block, old_size);
    return made;
  }

  void release(void* block, std::size_t size) noexcept {
    if (size > largest_small || kept_ == most_kept) return std::free(block);
    Block*& first = free_[class_of(size)];
    first = new (block) Block{first};
    ++kept_;
  }

 private:
  struct Block {
    Block* next;
  };

  /// The classes are glibc's own sizes, 8 bytes short of a multiple of 16, so rounding up wastes nothing.
  static constexpr std::size_t class_of(std::size_t size) noexcept { return (size + 7) / 16; }
  static constexpr std::size_t largest_small = 120;
#ifdef MOLT_SANITIZED
  static constexpr std::size_t most_kept = 0;  // a block that is kept would hide a use after its end
#else
  static constexpr std::size_t most_kept = 1024;
#endif

  void* allocate(std::size_t size) noexcept {
    if (size > largest_small) return std::malloc(size);
    Block*& first = free_[class_of(size)];
    if (first == nullptr) return std::malloc((class_of(size) * 16) + 8);
    --kept_;
    return std::exchange(first, first->next);
  }

  std::array<Block*, 8> free_{};
  std::size_t kept_ = 0;
};

}  // namespace molt::lua
