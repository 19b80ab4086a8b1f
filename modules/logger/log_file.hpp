#pragma once

#include <string>

#include "base/files.hpp"

namespace molt::logger {

/// Where lines go: a file, a pipe or stderr. It blocks, and is for one thread at a time.
class LogFile {
 public:
  /// What a write has left unwritten, and why.
  struct Failure {
    std::size_t lines = 0;
    std::string cause;
  };

  /// An empty path is stderr. Makes the file and its folders if they do not exist, or throws.
  explicit LogFile(const std::string& path);

  /// Whole lines. They never join one that a full disk has cut short.
  Failure write(std::string_view lines);

 private:
  /// Removes from `text` what has been written. False, with errno set, if that is not all of it.
  bool write_all(std::string_view& text);

  host::Descriptor file_;
  int output_ = STDERR_FILENO;
  bool in_line_ = false;
};

}  // namespace molt::logger
