// What a script declares at its top level: its handlers, hooks, state and config.
#include "libraries.hpp"
#include "values.hpp"

namespace molt::lua {
namespace {

void need_top_level(const Call& call, std::string_view name) {
  if (call.script.stage() == Script::Stage::loaded)
    throw std::invalid_argument(
        fmt::format("molt.{} belongs at the top level of a script, or of a file that it requires there", name));
}

int on(Call& call) {
  need_top_level(call, "on");
  return on_message(call);
}

template <std::uint32_t Kind>
int hook(Call& call) {
  need_top_level(call, hook_names.at(Kind - MOLT_START));
  call.need(1, LUA_TFUNCTION);
  lua_settop(call.lua, 1);
  call.script.set_hook(call.lua, Kind);
  return 0;
}

int state(Call& call) {
  need_top_level(call, "state");
  call.table(1);
  if (call.has(2)) call.need(2, LUA_TTABLE);
  lua_settop(call.lua, 2);
  call.script.declare_state(call.lua);
  return 1;
}

/// The node has checked what people write against the schema, but not what another service gives to `launch`.
void check_config_value(lua_State* lua, std::string_view key, int usual, int given) {
  const bool needs_integer = lua_isinteger(lua, usual) != 0;
  if (lua_istable(lua, usual) ||
      (needs_integer ? lua_isinteger(lua, given) != 0 : lua_type(lua, usual) == lua_type(lua, given)))
    return;
  throw std::invalid_argument(fmt::format("config.{:.64}: expected {}, got {}", key,
                                          needs_integer ? "integer" : luaL_typename(lua, usual),
                                          luaL_typename(lua, given)));
}

/// `molt.config { key = default }`, whose first argument is the config itself.
int declare_config(Call& call) {
  lua_State* const lua = call.lua;
  need_top_level(call, "config");
  call.need(1, LUA_TTABLE);
  call.need(2, LUA_TTABLE);
  if (lua_rawgetp(lua, LUA_REGISTRYINDEX, Script::config_defaults_key) != LUA_TNIL)
    throw std::invalid_argument("a service has one config: give molt.config its defaults once");
  lua_settop(lua, 2);
  for (lua_pushnil(lua); lua_next(lua, 2) != 0; lua_settop(lua, 3)) {
    if (lua_type(lua, 3) != LUA_TSTRING) throw std::invalid_argument("the config's keys need names");
    if (get_field(lua, 1, string_at(lua, 3)) != LUA_TNIL) {
      check_config_value(lua, string_at(lua, 3), 4, 5);
      continue;
    }
    lua_pushvalue(lua, 3);
    lua_pushvalue(lua, 4);
    lua_rawset(lua, 1);
  }
  lua_rawsetp(lua, LUA_REGISTRYINDEX, Script::config_defaults_key);
  return 1;
}

}  // namespace

int on_message(Call& call) {
  const std::string name(call.string(1));
  call.need(2, LUA_TFUNCTION);
  lua_settop(call.lua, 2);
  call.script.add_handler(call.lua, {name});
  return 0;
}

void push_config_table(lua_State* lua) {
  lua_rawgetp(lua, LUA_REGISTRYINDEX, Script::config_key);
  static constexpr char type[] = "molt.config";
  push_metatable(lua, type, {{"__call", bind<declare_config>}});
  lua_setmetatable(lua, -2);
}

Functions declaration_functions() {
  static constexpr luaL_Reg all[] = {{"on", bind<on>},
                                     {"state", bind<state>},
                                     {"start", bind<hook<MOLT_START>>},
                                     {"stop", bind<hook<MOLT_STOP>>},
                                     {"suspend", bind<hook<MOLT_SUSPEND>>},
                                     {"resume", bind<hook<MOLT_RESUME>>},
                                     {"reconfigure", bind<hook<MOLT_CONFIGURE>>}};
  return all;
}

}  // namespace molt::lua
