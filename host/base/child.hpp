#pragma once

#include <string>
#include <vector>

#include "base/clock.hpp"

namespace molt::host {

struct ChildOutcome {
  std::string output;
  /// As waitpid gives it.
  int status = 0;
  /// It was killed for taking too long.
  bool timed_out = false;
};

/// Runs a program to its end, and collects what it writes to the descriptor `output`. Its other standard streams are
/// /dev/null. Throws if it cannot be started.
ChildOutcome run_child(const char* program, std::vector<std::string> arguments, int output, Nanos timeout);

}  // namespace molt::host
