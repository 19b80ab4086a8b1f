#pragma once

#include <string_view>

namespace molt::host {

/// Drops the text if stderr has no room for a second, and then waits no more until it has: a pipe that nobody reads
/// must stop no thread. A signal handler may call it.
void write_stderr(std::string_view text) noexcept;

}  // namespace molt::host
