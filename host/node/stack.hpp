#pragma once

#include <array>
#include <string>
#include <thread>
#include <vector>

namespace molt::host {

/// Return addresses, innermost first.
struct Stack {
  std::array<void*, 48> frames{};
  int size = 0;
};

/// Where another thread is just now, by interrupting it with a signal. Empty if it does not respond.
Stack stack_of(std::thread& thread);

/// A line for each frame of a stack that a signal handler took: file and offset, and with binutils installed, function
/// and source line. Slow.
std::vector<std::string> describe_stack(const Stack& stack);

}  // namespace molt::host
