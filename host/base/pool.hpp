#pragma once

#include <array>
#include <cstdint>
#include <cstdlib>

namespace molt::host {

/// A thread's cache of freed blocks, in front of malloc, for mailbox chunks and coroutine frames. Any thread may
/// free any block; one that has no Pool goes straight to malloc.
class Pool {
 public:
  Pool() noexcept { own = sanitized ? nullptr : this; }
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool() {
    own = nullptr;
    for (Bin& bin : bins_) {
      while (bin.first != nullptr) std::free(pop(bin));
    }
  }

  static void* allocate(std::size_t size) noexcept {
    const std::size_t steps = (size + step - 1) / step;
    if (own != nullptr && steps < bin_count && own->bins_[steps].first != nullptr) [[likely]] {
      own->bins_[steps].bytes -= steps * step;
      return pop(own->bins_[steps]);
    }
    return std::malloc(steps * step);
  }

  static void deallocate(void* block, std::size_t size) noexcept {
    const std::size_t steps = (size + step - 1) / step;
    if (own == nullptr || steps == 0 || steps >= bin_count || own->bins_[steps].bytes >= bin_bytes) [[unlikely]]
      return std::free(block);
    Bin& bin = own->bins_[steps];
    *static_cast<void**>(block) = bin.first;
    bin.first = block;
    bin.bytes += steps * step;
  }

 private:
  static constexpr std::size_t step = 64;
  static constexpr std::size_t bin_count = (4096 / step) + 1;
  static constexpr std::size_t bin_bytes = std::size_t{256} * 1024;
#ifdef MOLT_SANITIZED
  static constexpr bool sanitized = true;  // a cached block would hide a use after free
#else
  static constexpr bool sanitized = false;
#endif

  struct Bin {
    void* first = nullptr;
    std::size_t bytes = 0;
  };

  static void* pop(Bin& bin) noexcept {
    void* block = bin.first;
    bin.first = *static_cast<void**>(block);
    return block;
  }

  static inline constinit thread_local Pool* own = nullptr;
  std::array<Bin, bin_count> bins_{};
};

}  // namespace molt::host
