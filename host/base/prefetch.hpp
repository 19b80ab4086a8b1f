#pragma once

namespace molt::host {

/// Begins to fetch this many cache lines.
inline void prefetch_lines(const void* memory, long lines) noexcept {
  for (long line = 0; memory != nullptr && line < lines; ++line)
    __builtin_prefetch(static_cast<const char*>(memory) + (64 * line));
}

}  // namespace molt::host
