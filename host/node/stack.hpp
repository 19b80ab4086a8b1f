#pragma once

#include <array>
#include <string>
#include <thread>
#include <vector>

#include "base/symbols.hpp"

namespace molt::host {

/// Return addresses, innermost first.
struct Stack {
  std::array<void*, most_frames> frames{};
  int size = 0;
};

/// Where another thread is just now, by interrupting it with a signal. Empty if it does not respond.
Stack stack_of(std::thread& thread);

/// As Symbols::describe, for a stack that a signal handler took.
std::vector<std::string> describe_stack(const Stack& stack);

}  // namespace molt::host
