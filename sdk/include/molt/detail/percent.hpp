#pragma once

#include <charconv>
#include <string>
#include <string_view>

namespace molt::detail {

/// As in a browser, a '%' that two hex digits do not follow stands for itself.
inline std::string percent_decode(std::string_view text) {
  std::string decoded;
  while (!text.empty()) {
    unsigned char byte = 0;
    const bool is_escape = text.size() >= 3 && text.front() == '%' &&
                           std::from_chars(text.data() + 1, text.data() + 3, byte, 16).ptr == text.data() + 3;
    decoded += is_escape ? static_cast<char>(byte) : text.front();
    text.remove_prefix(is_escape ? 3 : 1);
  }
  return decoded;
}

}  // namespace molt::detail
