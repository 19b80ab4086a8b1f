#include "binding.hpp"

#include <cmath>

#include "codec.hpp"
#include "values.hpp"

namespace molt::lua {

std::string Call::function_name() const {
  lua_Debug frame{};
  const bool has_name =
      lua_getstack(lua, 0, &frame) != 0 && lua_getinfo(lua, "n", &frame) != 0 && frame.name != nullptr;
  return has_name ? frame.name : "?";
}

void Call::expected(int index, std::string_view what) const {
  throw std::invalid_argument(fmt::format("bad argument #{} to '{}' ({} expected, got {})", index, function_name(),
                                          what, luaL_typename(lua, index)));
}

void Call::refuse_at_top_level() const {
  throw std::invalid_argument(fmt::format(
      "'{}' cannot be used at a script's top level, which runs again for each upgrade; use it in molt.start",
      function_name()));
}

/// A text gets the place in the script, past the frames of what is built in.
void Call::push_exception() const noexcept {  // NOLINT(bugprone-exception-escape): only if memory runs out
  lua_settop(lua, 0);
  try {
    throw;
  } catch (const Error& error) {
    push_error(lua, error.code(), error.text(), true);
  } catch (const std::exception& error) {
    int level = 1;
    for (lua_Debug frame{}; lua_getstack(lua, level, &frame) != 0; ++level) {
      lua_getinfo(lua, "S", &frame);
      if (!is_built_in(frame)) break;
    }
    luaL_where(lua, level);
    push(lua, std::string(string_at(lua, -1)) + error.what());
  }
}

lua_Integer Call::integer(int index) const {
  int is_integer = 0;
  const lua_Integer value = lua_tointegerx(lua, index, &is_integer);
  if (is_integer == 0) expected(index, "integer");
  return value;
}

double Call::number(int index) const {
  int is_number = 0;
  const double value = lua_tonumberx(lua, index, &is_number);
  if (is_number == 0 || std::isnan(value)) expected(index, "number");
  return value;
}

std::int64_t Call::nanoseconds(int index) const {
  const double count = std::max(0.0, number(index) * 1e9);
  return count < 0x1p63 ? std::llround(count) : MOLT_FOREVER;
}

molt_address Call::address(int index) const {
  const molt_address* found = to_address(lua, index);
  if (found == nullptr) expected(index, "address");
  return *found;
}

molt_target Call::target(int index) const {
  const int type = lua_type(lua, index);
  if (type == LUA_TNUMBER) return {{host().self(context()).node, id(index)}, {}};
  if (const molt_address* found = to_address(lua, index)) return {*found, {}};
  if (type != LUA_TSTRING) expected(index, "address or name");
  const std::string_view name = string_at(lua, index);
  if (!name.starts_with(':')) return {{}, detail::to_abi(name)};
  // skynet's spelling has no node.
  const std::string text = name.find('.') != std::string_view::npos
                               ? std::string(name)
                               : fmt::format(":{:x}.{}", host().self(context()).node, name.substr(1));
  return {Address::parse(text).value_or(Address()).raw(), {}};
}

std::uint64_t& Call::reply(int index) const {
  std::uint64_t* kept = to_reply(lua, index);
  if (kept == nullptr) expected(index, "kept reply");
  return *kept;
}

int Call::table(int index) const {
  if (lua_istable(lua, index)) return index;
  if (has(index)) expected(index, "table");
  if (lua_gettop(lua) < index) lua_settop(lua, index);
  lua_newtable(lua);
  lua_replace(lua, index);
  return index;
}

int Call::give_status(molt_status status, std::string_view what, const molt_target& target) const {
  give(status == MOLT_OK);
  if (status == MOLT_OK) return 1;
  const std::string whom =
      target.name.size != 0 ? std::string(detail::view(target.name)) : Address(target.address).text();
  push_error(lua, molt_status_code(status), fmt::format("cannot {} {}", what, whom), true);
  return 2;
}

int no_value(lua_State* /*lua*/, const molt_message& outcome) {
  if (outcome.kind == MOLT_FAILURE) throw Error(detail::view(outcome.code), detail::view(outcome.payload));
  return 0;
}

int reply_value(lua_State* lua, const molt_message& outcome) {
  no_value(lua, outcome);
  push_decoded(lua, detail::view(outcome.payload));
  return 1;
}

int after_wait(lua_State* lua, int /*status*/, lua_KContext top) {
  const int succeeded = static_cast<int>(top) + 1;
  return lua_toboolean(lua, succeeded) != 0 ? lua_gettop(lua) - succeeded : lua_error(lua);
}

}  // namespace molt::lua
