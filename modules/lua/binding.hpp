// How a C++ function is given to Lua. interpreter.hpp has the rules that this keeps.
#pragma once

#include <molt/address.hpp>
#include <span>

#include "script.hpp"

namespace molt::lua {

/// One call from Lua: its arguments, which throw unless they are what is asked for, and its service.
class Call {
 public:
  /// In place of a number of results.
  static constexpr int yields = -1;
  static constexpr int raises = -2;

  explicit Call(lua_State* thread) noexcept : lua(thread), script(Script::of(thread)) {}

  /// The node, for what changes something. Throws at a top level that is run again for each upgrade.
  [[nodiscard]] const molt_host& host() const {
    if (!script.can_use_node()) [[unlikely]]
      refuse_at_top_level();
    return *script.link.host;
  }
  [[nodiscard]] molt_context* context() const noexcept { return script.link.context; }
  /// Throws with `missing` if the node has none.
  template <class Table>
  const Table& extension(const char* name, std::uint32_t revision, const char* missing) const {
    const void* table = host().extension(context(), detail::to_abi(name), revision);
    if (table == nullptr) throw detail::make_error(MOLT_REFUSED, missing);
    return *static_cast<const Table*>(table);
  }

  [[nodiscard]] bool has(int index) const noexcept { return lua_type(lua, index) > LUA_TNIL; }
  void need(int index, int type) const {
    if (lua_type(lua, index) != type) [[unlikely]]
      expected(index, lua_typename(lua, type));
  }
  /// It ends in a NUL, and lasts as long as the call, a wait included.
  [[nodiscard]] std::string_view string(int index) const {
    const std::string_view text = string_at(lua, index);
    if (text.data() == nullptr) [[unlikely]]
      expected(index, "string");
    return text;
  }
  [[nodiscard]] molt_bytes bytes(int index) const { return detail::to_abi(string(index)); }
  [[nodiscard]] molt_bytes bytes_or(int index, std::string_view usual) const {
    return has(index) ? bytes(index) : detail::to_abi(usual);
  }
  [[nodiscard]] lua_Integer integer(int index) const;
  [[nodiscard]] std::uint64_t id(int index) const { return static_cast<std::uint64_t>(integer(index)); }
  [[nodiscard]] double number(int index) const;
  /// From seconds.
  [[nodiscard]] std::int64_t nanoseconds(int index) const;
  [[nodiscard]] std::int64_t timeout(int index) const { return has(index) ? nanoseconds(index) : MOLT_DEFAULT_TIMEOUT; }
  [[nodiscard]] molt_address address(int index) const;
  /// An address, a name, or one of skynet's integers.
  [[nodiscard]] molt_target target(int index) const;
  [[nodiscard]] std::uint64_t& reply(int index) const;
  /// Makes sure that there is a table here, an empty one if none was given, and gives the index.
  int table(int index) const;

  /// Each of these pushes one result, and gives 1.
  int give(std::string_view text) const {
    push(lua, text);
    return 1;
  }
  template <std::integral T>
  int give(T value) const {
    if constexpr (std::same_as<T, bool>) {
      lua_pushboolean(lua, value ? 1 : 0);
    } else {
      lua_pushinteger(lua, static_cast<lua_Integer>(value));
    }
    return 1;
  }
  /// True; or false, and an error that says what could not be done to the target.
  int give_status(molt_status status, std::string_view what, const molt_target& target) const;

  /// Suspends the fiber. `begin(tag)` makes the call to the node, and gives the id of its wait.
  template <class Begin>
  int await(const char* what, Fiber::Outcome outcome, Begin begin) const {
    Fiber& fiber = script.fibers.waiter(lua);
    Fibers::await(fiber, begin(Fibers::tag_of(fiber)), what, outcome);
    return yields;
  }

  [[noreturn]] void expected(int index, std::string_view what) const;
  /// Leaves the exception that is being handled at the top of the stack, as a Lua error.
  void push_exception() const noexcept;

  lua_State* const lua;
  Script& script;

 private:
  [[noreturn]] void refuse_at_top_level() const;
  [[nodiscard]] std::string function_name() const;
};

/// Two outcomes of a wait: the reply as a value, and nothing. Both raise a failure.
int reply_value(lua_State* lua, const molt_message& outcome);
int no_value(lua_State* lua, const molt_message& outcome);

/// Where a function that has yielded goes on. `top` is how many values its stack had.
int after_wait(lua_State* lua, int status, lua_KContext top);

template <int (*Function)(Call&)>
int run_in_cpp(lua_State* lua) noexcept {
  Call call(lua);
  const Interpreter::Limit unlimited(call.script.interpreter, false);
  try {
    call.script.interpreter.check_memory(lua);
    return Function(call);
  } catch (...) {
    call.push_exception();
    return Call::raises;
  }
}

/// The only frame that Lua jumps out of, and it has nothing to destroy.
template <int (*Function)(Call&)>
int bind(lua_State* lua) {
  const int results = run_in_cpp<Function>(lua);
  if (results >= 0) return results;
  return results == Call::yields ? lua_yieldk(lua, 0, lua_gettop(lua), after_wait) : lua_error(lua);
}

using Functions = std::span<const luaL_Reg>;

}  // namespace molt::lua
