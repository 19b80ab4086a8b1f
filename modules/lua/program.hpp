#pragma once

#include <molt/detail/script_build.hpp>
#include <mutex>

#include "interpreter.hpp"

namespace molt::lua {

/// The script that this copy of the runtime was joined to, and the libraries that are built in. Each file is compiled
/// once, for all the services of the generation. Thread-safe.
class Program {
 public:
  /// Throws if this file has no script.
  static Program& get();

  /// Throws, naming the file and the line, unless all of the script's files compile.
  void compile_all(lua_State* lua);
  void push_main(lua_State* lua) { push_chunk(lua, sources.main); }
  /// Pushes the chunk that `require` runs for this name, and gives its label. Null if there is none.
  const std::string* push_library(lua_State* lua, const std::string& name);

  /// Whether any of its files has `require` with this name.
  [[nodiscard]] bool needs(const std::string& name) const { return sources.required.contains(name); }
  [[nodiscard]] bool is_for_skynet() const { return sources.is_for_skynet(); }
  /// A script for skynet alone declares nothing, and its top level may do anything.
  [[nodiscard]] bool declares() const { return !is_for_skynet() || needs("molt"); }
  [[nodiscard]] bool mentions(std::string_view word) const;

  detail::ScriptPlace place;
  detail::ScriptSources sources;

 private:
  Program();
  void push_chunk(lua_State* lua, const detail::ScriptFile& file);

  std::mutex mutex_;
  /// Bytecode. An entry never changes.
  std::map<const detail::ScriptFile*, std::string> compiled_;
  std::map<std::string, detail::ScriptFile> built_in_;
};

}  // namespace molt::lua
