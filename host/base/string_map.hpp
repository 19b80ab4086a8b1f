#pragma once

#include <string>
#include <string_view>
#include <unordered_map>

namespace molt::host {

struct StringHash : std::hash<std::string_view> {
  using is_transparent = void;
};

/// A hash map whose keys a string_view can look up.
template <class T>
using StringMap = std::unordered_map<std::string, T, StringHash, std::equal_to<>>;

}  // namespace molt::host
