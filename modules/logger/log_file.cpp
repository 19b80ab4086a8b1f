#include "log_file.hpp"

#include <poll.h>
#include <sys/stat.h>

#include <algorithm>

namespace molt::logger {
namespace {

/// Whether this is a regular file whose last line has no end.
bool ends_in_line(int output) {
  struct stat status{};
  if (fstat(output, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0) return false;
  const host::Descriptor input(open(("/proc/self/fd/" + std::to_string(output)).c_str(), O_RDONLY | O_CLOEXEC));
  char last = '\n';
  return pread(input.get(), &last, 1, status.st_size - 1) == 1 && last != '\n';
}

}  // namespace

LogFile::LogFile(const std::string& path) {
  if (!path.empty()) {
    std::error_code ignored;  // the open says what is wrong
    std::filesystem::create_directories(std::filesystem::path(path).parent_path(), ignored);
    file_ = host::Descriptor(host::checked(open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666),
                                           "cannot open the log " + path));
    output_ = file_.get();
  }
  in_line_ = ends_in_line(output_);
}

bool LogFile::write_all(std::string_view& text) {
  while (!text.empty()) {
    const ssize_t written = ::write(output_, text.data(), text.size());
    if (written > 0) {
      in_line_ = text[static_cast<std::size_t>(written) - 1] != '\n';
      text.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno == EAGAIN) {  // another process has made a shared stderr non-blocking
      pollfd writable{output_, POLLOUT, 0};
      poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

LogFile::Failure LogFile::write(std::string_view lines) {
  std::string_view line_end = in_line_ ? "\n" : "";
  if (write_all(line_end) && write_all(lines)) return {};
  const std::string cause = std::generic_category().message(errno);
  return {static_cast<std::size_t>(std::ranges::count(lines, '\n')), cause};
}

}  // namespace molt::logger
