// What a script finds in its state, and through `require`.
#pragma once

#include "binding.hpp"

namespace molt::lua {

void open_libraries(lua_State* lua);
/// Pushes what `require` gives for this name.
void push_required(lua_State* lua, const char* name);
/// Has `function molt.start() ... end` count as `molt.start(function() ... end)`, and so for the other hooks.
void take_assigned_hooks(lua_State* lua);

// The functions of `require "molt"`.
Functions declaration_functions();
Functions message_functions();
Functions service_functions();
Functions time_functions();
Functions fork_functions();
Functions net_functions();
Functions text_functions();

/// Those of `molt.cluster`.
Functions cluster_functions();
/// What the libraries in lib/ are built on: `require "molt.detail"`, and `require "molt.detail.crypt"`.
Functions fiber_primitives();
Functions skynet_primitives();
Functions crypt_primitives();

/// As molt.on, but at any time, which skynet.socket needs.
int on_message(Call& call);
/// Pushes `molt.config`.
void push_config_table(lua_State* lua);
int print_to_log(lua_State* lua);

}  // namespace molt::lua
