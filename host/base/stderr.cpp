#include "base/stderr.hpp"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <climits>

namespace molt::host {

// O_NONBLOCK would change stderr for every process that shares it. But a pipe that polls as writable takes PIPE_BUF
// bytes without blocking.
void write_stderr(std::string_view text) noexcept {
  static constinit std::atomic<bool> blocked{false};
  while (!text.empty()) {
    pollfd writable{STDERR_FILENO, POLLOUT, 0};
    blocked = poll(&writable, 1, blocked ? 0 : 1000) == 0;
    if (blocked) return;
    const ssize_t written = write(STDERR_FILENO, text.data(), std::min<std::size_t>(text.size(), PIPE_BUF));
    if (written <= 0) return;
    text.remove_prefix(static_cast<std::size_t>(written));
  }
}

}  // namespace molt::host
