#pragma once

#include <cstdio>
#include <cstdlib>

namespace molt::fuzz {

/// libFuzzer saves the input that made a program abort.
inline void require(bool condition, const char* rule) {
  if (condition) return;
  std::fprintf(stderr, "this does not hold: %s\n", rule);
  std::abort();
}

}  // namespace molt::fuzz
