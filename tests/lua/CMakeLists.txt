molt_own_module(typed FOLDER common SOURCES typed.cpp)
molt_own_module(lua_native FOLDER lua AS native SOURCES native.c)
target_include_directories(lua_native SYSTEM PRIVATE "${MOLT_LUA_HEADERS}")
set_target_properties(lua_native PROPERTIES LINK_OPTIONS "") # it is a library for Lua, and exports another symbol
molt_test_program(lua_tests molt::testing)
