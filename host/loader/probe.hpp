#pragma once

#include <filesystem>
#include <map>

#include "schema/schema.hpp"

namespace molt::host {

inline constexpr std::uintmax_t largest_module = std::uintmax_t{2} << 30U;

/// A module file that has been loaded, and found sound, in a process of its own.
struct Probed {
  std::string name;
  std::string build_id;
  ModuleSchema schema;
  /// The paths of the shared libraries that it brings with it.
  std::vector<std::string> libraries;
};

/// Throws, with the cause, if loading the file would fail, crash or hang. `bytes` are its contents.
Probed probe(const std::filesystem::path& file, std::string_view bytes);

/// Throws unless the file calls itself by this name.
void check_name(const Probed& probed, std::string_view name);

}  // namespace molt::host
