#include "values.hpp"

#include "binding.hpp"
#include "codec.hpp"

namespace molt::lua {
namespace {

// The names of the metatables, whose addresses are their keys in the registry.
constexpr char address_type[] = "molt.Address";
constexpr char reply_type[] = "molt.Reply";
constexpr char unsigned_type[] = "molt.unsigned";
constexpr char array_type[] = "molt.array";
constexpr char error_type[] = "molt.Error";
constexpr char interned[] = "molt.interned";

bool has_type(lua_State* lua, int index, const char* type) {
  if (lua_getmetatable(lua, index) == 0) return false;
  lua_rawgetp(lua, LUA_REGISTRYINDEX, type);
  const bool is_same = lua_rawequal(lua, -1, -2) != 0;
  lua_pop(lua, 2);
  return is_same;
}

template <class T>
T* to_userdata(lua_State* lua, int index, const char* type) {
  const bool is_one = lua_type(lua, index) == LUA_TUSERDATA && has_type(lua, index, type);
  return is_one ? static_cast<T*>(lua_touserdata(lua, index)) : nullptr;
}

template <class T>
void push_userdata(lua_State* lua, T value, const char* type, std::initializer_list<luaL_Reg> functions) {
  *static_cast<T*>(lua_newuserdatauv(lua, sizeof value, 0)) = value;
  push_metatable(lua, type, functions);
  lua_setmetatable(lua, -2);
}

/// Pushes the userdata that is in use for this value, or else what `make` pushes.
template <class T, class Make>
void push_interned(lua_State* lua, T value, Make make) {
  if (lua_rawgetp(lua, LUA_REGISTRYINDEX, interned) == LUA_TNIL) {
    lua_pop(lua, 1);
    push_metatable(lua, interned, {});
    push(lua, "v");
    set_field(lua, "__mode");
    lua_pushvalue(lua, -1);
    lua_setmetatable(lua, -2);
  }
  const std::string_view key(reinterpret_cast<const char*>(&value), sizeof value);
  if (get_field(lua, -1, key) == LUA_TNIL) {
    lua_pop(lua, 1);
    make();
    push(lua, key);
    lua_pushvalue(lua, -2);
    lua_rawset(lua, -4);
  }
  lua_remove(lua, -2);
}

/// So that `"cannot pay: " .. err` works.
int concatenate(lua_State* lua) {
  luaL_tolstring(lua, 1, nullptr);
  luaL_tolstring(lua, 2, nullptr);
  lua_concat(lua, 2);
  return 1;
}

int address_text(Call& call) { return call.give(Address(call.address(1)).text()); }

int error_to_text(lua_State* lua) {
  lua_getfield(lua, 1, "code");
  lua_pushliteral(lua, ": ");
  lua_getfield(lua, 1, "text");
  lua_concat(lua, 3);
  return 1;
}

int send_reply(Call& call) {
  std::uint64_t& kept = call.reply(1);
  if (kept == 0) return 0;
  const Encoded value(call.lua, 2, call.script.max_message());
  call.host().reply(call.context(), std::exchange(kept, 0), value.abi());
  return 0;
}

int fail_reply(Call& call) {
  const molt_bytes code = call.bytes(2);
  const molt_bytes text = call.bytes_or(3, "");
  if (const std::uint64_t kept = std::exchange(call.reply(1), 0)) call.host().fail(call.context(), kept, code, text);
  return 0;
}

/// The node also learns from this which replies a state holds. It has no room for a check of memory.
int drop_reply(lua_State* lua) {
  std::uint64_t* kept = to_reply(lua, 1);
  if (kept != nullptr && *kept != 0)
    Script::of(lua).link.fail(std::exchange(*kept, 0), molt_status_code(MOLT_HANDLER_FAILED),
                              "the reply was dropped unanswered");
  return 0;
}

}  // namespace

void push_metatable(lua_State* lua, const char* name, std::initializer_list<luaL_Reg> functions) {
  if (lua_rawgetp(lua, LUA_REGISTRYINDEX, name) != LUA_TNIL) return;
  lua_pop(lua, 1);
  lua_newtable(lua);
  push(lua, name);
  set_field(lua, "__name");
  for (const luaL_Reg& each : functions) {
    if (each.func != nullptr) {
      lua_pushcfunction(lua, each.func);
    } else {
      lua_pushvalue(lua, -1);
    }
    set_field(lua, each.name);
  }
  lua_pushvalue(lua, -1);
  lua_rawsetp(lua, LUA_REGISTRYINDEX, name);
}

void push_address(lua_State* lua, molt_address address) {
  if (address.node == 0) return lua_pushnil(lua);
  push_interned(lua, address, [&] {
    push_userdata(lua, address, address_type, {{"__tostring", bind<address_text>}, {"__concat", concatenate}});
  });
}

const molt_address* to_address(lua_State* lua, int index) {
  return to_userdata<molt_address>(lua, index, address_type);
}

void push_reply(lua_State* lua, std::uint64_t kept) {
  push_userdata(lua, kept, reply_type,
                {{"__index", nullptr},
                 {"__gc", drop_reply},
                 {"__close", drop_reply},
                 {"send", bind<send_reply>},
                 {"fail", bind<fail_reply>}});
}

void push_saved_reply(lua_State* lua, std::uint64_t kept) {
  push_interned(lua, kept, [&] { push_reply(lua, kept); });
}

std::uint64_t* to_reply(lua_State* lua, int index) { return to_userdata<std::uint64_t>(lua, index, reply_type); }

void push_unsigned(lua_State* lua, std::uint64_t number) { push_userdata(lua, number, unsigned_type, {}); }

const std::uint64_t* to_unsigned(lua_State* lua, int index) {
  return to_userdata<std::uint64_t>(lua, index, unsigned_type);
}

void mark_as_array(lua_State* lua) {
  push_metatable(lua, array_type, {});
  lua_setmetatable(lua, -2);
}

bool is_marked_as_array(lua_State* lua, int index) { return has_type(lua, index, array_type); }

void push_error(lua_State* lua, std::string_view code, std::string_view text, bool is_received) {
  lua_createtable(lua, 0, 3);
  push(lua, code);
  set_field(lua, "code");
  push(lua, text);
  set_field(lua, "text");
  if (is_received) {
    lua_pushboolean(lua, 1);
    set_field(lua, "molt.detail.received");
  }
  push_metatable(lua, error_type, {{"__tostring", error_to_text}, {"__concat", concatenate}});
  lua_setmetatable(lua, -2);
}

}  // namespace molt::lua
