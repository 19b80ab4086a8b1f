#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>

namespace molt::detail {

/// Text for one line of a log or a terminal. Control characters and invalid UTF-8 are escaped, so that nothing a user
/// typed can start a line of its own or drive the terminal. Quotes and backslashes stay as they are.
inline std::string printable(std::string_view text) {
  std::string line;
  while (!text.empty()) {
    const std::string_view run = text.substr(0, text.find_first_of("\"\\"));
    const std::string quoted = fmt::format("{:?}", run);
    line.append(quoted, 1, quoted.size() - 2).append(text.substr(run.size(), 1));
    text.remove_prefix(std::min(text.size(), run.size() + 1));
  }
  return line;
}

}  // namespace molt::detail
