#include "program.hpp"

#include <dlfcn.h>

#include <fstream>
#include <lua_libraries.hpp>
#include <sstream>

namespace molt::lua {
namespace {

/// The path by which the file with this code was loaded.
const char* file_of(const void* code) {
  Dl_info info{};
  dladdr(code, &info);
  return info.dli_fname;
}

int append_bytecode(lua_State* /*lua*/, const void* bytes, std::size_t size, void* target) noexcept {
  static_cast<std::string*>(target)->append(static_cast<const char*>(bytes), size);
  return 0;
}

}  // namespace

Program& Program::get() {
  static Program program;
  return program;
}

Program::Program() {
  std::ostringstream build;
  build << std::ifstream(file_of(reinterpret_cast<const void*>(&file_of)), std::ios::binary).rdbuf();
  const std::optional<detail::ScriptParts> parts = detail::find_script(build.view());
  if (!parts) throw std::runtime_error("the Lua runtime is no module without a script");
  place = detail::decode<detail::ScriptPlace>(parts->place);
  sources = detail::decode<detail::ScriptSources>(parts->sources);

  for (const auto& [file, text] : lua_libraries) {
    std::string name(file, std::strlen(file) - std::strlen(".lua"));
    std::ranges::replace(name, '/', '.');
    built_in_[name] = {fmt::format("[{}]", name), text};
  }
  // A C library is not linked with Lua, and looks for its functions among the process's own.
  if (!place.cpath.empty())
    dlopen(file_of(reinterpret_cast<const void*>(&lua_newstate)), RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
}

bool Program::mentions(std::string_view word) const {
  const auto has_it = [&](const detail::ScriptFile& file) { return file.text.find(word) != std::string::npos; };
  return has_it(sources.main) ||
         std::ranges::any_of(sources.files, [&](const auto& entry) { return has_it(entry.second); });
}

void Program::compile_all(lua_State* lua) {
  push_main(lua);
  lua_pop(lua, 1);
  for (const auto& [name, file] : sources.files) {
    push_library(lua, name);
    lua_pop(lua, 1);
  }
}

/// What is built in comes first, so that a copy of skynet's own lualib can be on the path.
const std::string* Program::push_library(lua_State* lua, const std::string& name) {
  for (const auto* files : {&built_in_, &sources.files}) {
    if (const auto found = files->find(name); found != files->end()) {
      push_chunk(lua, found->second);
      return &found->second.label;
    }
  }
  return nullptr;
}

void Program::push_chunk(lua_State* lua, const detail::ScriptFile& file) {
  std::unique_lock lock(mutex_);
  const auto known = compiled_.find(&file);
  const bool is_compiled = known != compiled_.end();
  const std::string& code = is_compiled ? known->second : file.text;
  lock.unlock();
  const int status =
      luaL_loadbufferx(lua, code.data(), code.size(), ("@" + file.label).c_str(), is_compiled ? "b" : "t");
  if (status != LUA_OK) {
    std::string error(string_at(lua, -1));
    lua_pop(lua, 1);
    // A few, such as that of nesting too deep, have no place.
    throw std::runtime_error(error.find(".lua:") != std::string::npos ? error : file.label + ": " + error);
  }
  if (is_compiled) return;
  std::string bytecode;
  lua_dump(lua, append_bytecode, &bytecode, 0);
  lock.lock();
  compiled_.try_emplace(&file, std::move(bytecode));
}

}  // namespace molt::lua
