#pragma once

#include <molt/error.hpp>

#include "loader/script.hpp"

namespace molt::host {

/// A module's file as it was at one moment, before any probe has seen it. For a script, that is its whole build.
struct BuildContents {
  /// Throws cannot_load().
  static BuildContents read(const std::filesystem::path& path, const Folders& folders, const LuaOptions& lua);

  std::filesystem::path path;
  std::string bytes;
  std::uint64_t hash = 0;
};

Error cannot_load(const std::string& what, const std::exception& cause);

}  // namespace molt::host
