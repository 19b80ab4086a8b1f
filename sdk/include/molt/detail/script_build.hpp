// The build of a Lua script is a copy of the Lua runtime, which is a shared library, with this at its end:
//
//   ScriptPlace, ScriptSources   each encoded, and followed by its size in 8 bytes
//   script_mark
//
// The loader writes it, and the runtime reads it from its own file. So to the rest of the node a script is a module
// like any other, and a generation keeps the sources that it began with.
#pragma once

#include <map>
#include <molt/value.hpp>
#include <set>

namespace molt::detail {

inline constexpr std::string_view script_mark = "molt-lua";
/// The runtime gives this, and then the cause, in place of the schema of a script that does not load.
inline constexpr char script_failure_mark = '!';
/// The node's steady and wall times at its start, as a setting.
inline constexpr std::string_view node_start_setting = "molt.detail.started";

struct ScriptFile {
  /// What its errors call it.
  std::string label;
  std::string text;
};
MOLT_STRUCT(ScriptFile, label, text)

/// What tells one build from another.
struct ScriptSources {
  std::string module;
  ScriptFile main;
  /// By the name that `require` is given.
  std::map<std::string, ScriptFile> files;
  /// Every name that these files require, whether it was found or not.
  std::set<std::string> required;

  [[nodiscard]] bool is_for_skynet() const {
    const auto next = required.lower_bound("skynet");
    return next != required.end() && (*next == "skynet" || next->starts_with("skynet."));
  }
};
MOLT_STRUCT(ScriptSources, module, main, files, required)

/// What may differ between two nodes that run one build.
struct ScriptPlace {
  std::string folder;
  /// As package.path and package.cpath.
  std::string path;
  std::string cpath;
  std::uint64_t memory = 0;
};
MOLT_STRUCT(ScriptPlace, folder, path, cpath, memory)

/// Both are encoded.
struct ScriptParts {
  std::string_view place;
  std::string_view sources;
};

inline void append_script(std::string& runtime, ScriptParts parts) {
  for (const std::string_view part : {parts.place, parts.sources}) {
    const std::uint64_t size = part.size();
    runtime.append(part).append(reinterpret_cast<const char*>(&size), sizeof size);
  }
  runtime += script_mark;
}

/// Nothing, if these are the bytes of another kind of file.
inline std::optional<ScriptParts> find_script(std::string_view build) {
  if (!build.ends_with(script_mark)) return std::nullopt;
  build.remove_suffix(script_mark.size());
  ScriptParts parts;
  for (std::string_view* part : {&parts.sources, &parts.place}) {
    std::uint64_t size = 0;
    if (build.size() < sizeof size) return std::nullopt;
    build.copy(reinterpret_cast<char*>(&size), sizeof size, build.size() - sizeof size);
    build.remove_suffix(sizeof size);
    if (size > build.size()) return std::nullopt;
    *part = build.substr(build.size() - size);
    build.remove_suffix(size);
  }
  return parts;
}

}  // namespace molt::detail
