#include "libraries.hpp"

#include <unistd.h>

#include "program.hpp"

extern "C" int luaopen_cjson(lua_State* lua);

namespace molt::lua {
namespace {

constexpr char molt_key[] = "molt";

void add_functions(lua_State* lua, Functions functions) {
  for (const luaL_Reg& each : functions) {
    lua_pushcfunction(lua, each.func);
    set_field(lua, each.name);
  }
}

/// Pushes the field of `molt` that has this name, if there is one.
bool push_molt_field(lua_State* lua, std::string_view name) {
  for (const Functions functions : {message_functions(), declaration_functions(), service_functions(), time_functions(),
                                    fork_functions(), net_functions(), text_functions()}) {
    const auto found = std::ranges::find(functions, name, &luaL_Reg::name);
    if (found == functions.end()) continue;
    lua_pushcfunction(lua, found->func);
    return true;
  }
  if (name == "config") {
    push_config_table(lua);
  } else if (name == "cluster") {
    lua_newtable(lua);
    add_functions(lua, cluster_functions());
  } else if (name == "Condition" || name == "Lock" || name == "wait" || name == "acquire") {
    push_required(lua, "molt.detail.sync");
    get_field(lua, -1, name);
  } else {
    return false;
  }
  return true;
}

/// The table gets each field when it is first asked for, so that a service pays only for those that it uses.
int index_molt(Call& call) {
  call.need(1, LUA_TTABLE);
  if (lua_type(call.lua, 2) != LUA_TSTRING || !push_molt_field(call.lua, call.string(2))) return 0;
  lua_pushvalue(call.lua, 2);
  lua_pushvalue(call.lua, -2);
  lua_rawset(call.lua, 1);
  return 1;
}

int open_molt(Call& call) {
  lua_newtable(call.lua);
  lua_createtable(call.lua, 0, 1);
  lua_pushcfunction(call.lua, bind<index_molt>);
  set_field(call.lua, "__index");
  lua_setmetatable(call.lua, -2);
  lua_pushvalue(call.lua, -1);
  lua_rawsetp(call.lua, LUA_REGISTRYINDEX, molt_key);
  return 1;
}

template <Functions (*... Lists)()>
int open_functions(Call& call) {
  lua_newtable(call.lua);
  (add_functions(call.lua, Lists()), ...);
  return 1;
}

/// A searcher for `require`.
int search_build(Call& call) {
  static constexpr std::array<luaL_Reg, 4> native{
      {{"molt", bind<open_molt>},
       {"molt.detail", bind<open_functions<fiber_primitives, skynet_primitives>>},
       {"molt.detail.crypt", bind<open_functions<crypt_primitives>>},
       {"molt.detail.cjson", luaopen_cjson}}};
  const std::string name(call.string(1));
  if (const auto* found = std::ranges::find(native, name, &luaL_Reg::name); found != native.end()) {
    lua_pushcfunction(call.lua, found->func);
    return 1;
  }
  if (const std::string* label = Program::get().push_library(call.lua, name)) return 1 + call.give(*label);
  return name.starts_with("skynet.") ? call.give(fmt::format("molt has no {}; see docs/skynet.md", name)) : 0;
}

/// C's exit() would destroy what the node's other threads are using.
int exit_process(lua_State* lua) {
  const lua_Integer status = lua_isboolean(lua, 1) ? 1 - lua_toboolean(lua, 1) : luaL_optinteger(lua, 1, 0);
  std::fflush(nullptr);
  _exit(static_cast<int>(status));
}

}  // namespace

void open_libraries(lua_State* lua) {
  const detail::ScriptPlace& place = Program::get().place;
  lua_register(lua, "print", print_to_log);
  lua_getglobal(lua, "os");
  lua_pushcfunction(lua, exit_process);
  set_field(lua, "exit");

  lua_getglobal(lua, "package");
  push(lua, place.path);
  set_field(lua, "path");
  push(lua, place.cpath);
  set_field(lua, "cpath");
  // After package.preload, and before the disk.
  get_field(lua, -1, "searchers");
  for (auto at = static_cast<lua_Integer>(lua_rawlen(lua, -1)); at >= 2; --at) {
    lua_rawgeti(lua, -1, at);
    lua_rawseti(lua, -2, at + 1);
  }
  lua_pushcfunction(lua, bind<search_build>);
  lua_rawseti(lua, -2, 2);
  lua_settop(lua, 0);
}

/// Not through `require`, which a script may have replaced.
void push_required(lua_State* lua, const char* name) {
  reserve_stack(lua, LUA_MINSTACK);
  get_field(lua, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
  if (get_field(lua, -1, name) == LUA_TNIL) {
    lua_pop(lua, 1);
    Program::get().push_library(lua, name);
    Interpreter::of(lua).call(lua, 0, 1);
    set_field(lua, name);
    get_field(lua, -1, name);
  }
  lua_remove(lua, -2);
}

void take_assigned_hooks(lua_State* lua) {
  const int top = lua_gettop(lua);
  if (lua_rawgetp(lua, LUA_REGISTRYINDEX, molt_key) == LUA_TTABLE) {
    for (std::uint32_t kind = MOLT_START; kind <= MOLT_CONFIGURE; ++kind) {
      if (get_field(lua, top + 1, hook_names.at(kind - MOLT_START)) == LUA_TFUNCTION && lua_iscfunction(lua, -1) == 0)
        Script::of(lua).set_hook(lua, kind);
    }
  }
  lua_settop(lua, top);
}

}  // namespace molt::lua
