// The kinds of value that molt adds to Lua's.
#pragma once

#include <molt/address.hpp>

#include "interpreter.hpp"

namespace molt::lua {

/// There is one userdata for each address, so that they can be compared, and be keys. Nobody is nil.
void push_address(lua_State* lua, molt_address address);
/// Null if the value is none; and so for the others.
const molt_address* to_address(lua_State* lua, int index);

/// A kept reply. Its id is 0 once it has been answered.
void push_reply(lua_State* lua, std::uint64_t kept);
/// The same, but there is one for each id, however often a state has it.
void push_saved_reply(lua_State* lua, std::uint64_t kept);
std::uint64_t* to_reply(lua_State* lua, int index);

/// An integer that is to be sent as an unsigned one.
void push_unsigned(lua_State* lua, std::uint64_t number);
const std::uint64_t* to_unsigned(lua_State* lua, int index);

/// Has the table at the top of the stack encoded as an array even while it is empty.
void mark_as_array(lua_State* lua);
bool is_marked_as_array(lua_State* lua, int index);

/// A table with `code` and `text`. One that `is_received` has come from the node or another service.
void push_error(lua_State* lua, std::string_view code, std::string_view text, bool is_received);

/// Pushes the metatable that the registry has at the address of `name`, which is made when it is first needed. A null
/// function stands for the metatable itself.
void push_metatable(lua_State* lua, const char* name, std::initializer_list<luaL_Reg> functions);

}  // namespace molt::lua
