#pragma once

#include <set>
#include <string>
#include <string_view>

namespace molt::host {

/// What a Lua file may give to `require`, going by its text alone.
struct Requires {
  /// `require "a.b"`, and `pcall(require, "a.b")`.
  std::set<std::string> names;
  /// `require("commands." .. name)`
  std::set<std::string> prefixes;
  /// If it has `require(name)`: its other strings, any of which the name may be.
  std::set<std::string> guesses;
};

Requires find_requires(std::string_view source);

}  // namespace molt::host
