#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <memory>

namespace molt::host {

/// For fresh memory that is about to be filled: one system call costs less than a fault for each page. Huge pages are
/// faster still at best, but three times slower in a virtual machine that hands its free memory back to its host.
inline void prefault(void* memory, std::size_t size) noexcept {
  constexpr std::size_t page = 4096;
  if (std::align(page, page, memory, size) != nullptr) madvise(memory, size, MADV_POPULATE_WRITE);
}

}  // namespace molt::host
