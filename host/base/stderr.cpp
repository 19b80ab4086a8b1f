#include "base/stderr.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <climits>

#include "base/files.hpp"

namespace molt::host {
namespace {

/// Another writer may fill stderr just after it has polled as writable, and O_NONBLOCK would change it for every
/// process that shares it. So a pipe is opened again, with flags of its own.
ssize_t write_without_waiting(std::string_view text) {
  struct stat status{};
  fstat(STDERR_FILENO, &status);
  if (S_ISSOCK(status.st_mode)) return send(STDERR_FILENO, text.data(), text.size(), MSG_DONTWAIT);
  const Descriptor own(S_ISFIFO(status.st_mode) ? open("/proc/self/fd/2", O_WRONLY | O_NONBLOCK | O_CLOEXEC) : -1);
  return write(own ? own.get() : STDERR_FILENO, text.data(), text.size());
}

}  // namespace

void write_stderr(std::string_view text) noexcept {
  static constinit std::atomic<bool> blocked{false};
  while (!text.empty()) {
    pollfd writable{STDERR_FILENO, POLLOUT, 0};
    blocked = poll(&writable, 1, blocked ? 0 : 1000) == 0;
    if (blocked) return;
    const ssize_t written = write_without_waiting(text.substr(0, PIPE_BUF));
    if (written == 0 || (written < 0 && errno != EAGAIN)) return;
    text.remove_prefix(static_cast<std::size_t>(std::max<ssize_t>(written, 0)));
  }
}

}  // namespace molt::host
