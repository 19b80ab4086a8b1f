// From NAME.lua to the bytes of its build, which <molt/detail/script_build.hpp> describes.
#pragma once

#include "loader/folders.hpp"

namespace molt::host {

/// What the node's file says under [lua].
struct LuaOptions {
  /// Patterns as in package.path, each with its '?'.
  std::vector<std::string> path;
  std::vector<std::string> cpath;
  std::uint64_t memory = std::uint64_t{1} << 30U;
};

/// The patterns that an entry of `path` or `cpath` stands for. It is a folder, a pattern, or several with ';' between.
std::vector<std::string> search_patterns(std::string_view entry, std::string_view extension);

inline bool is_script(const std::filesystem::path& file) { return file.extension() == ".lua"; }

/// The bytes of a module's file; for a script, those of its build. The Lua runtime is looked for below the `folders`.
std::string read_build(const std::filesystem::path& file, const Folders& folders, const LuaOptions& lua);

/// Every path that building this file would read or look for. It does not throw for one that cannot be read.
std::vector<std::filesystem::path> inputs_of(const std::filesystem::path& file, const LuaOptions& lua);

/// The part of a build that tells it from others: all of it, or a script's sources.
std::string_view identity_of(std::string_view build);

}  // namespace molt::host
