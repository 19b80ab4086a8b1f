/* A C library for `[lua] cpath`, which like most is not linked with Lua. */
#include <lauxlib.h>

static int twice(lua_State* lua) {
  lua_pushinteger(lua, 2 * luaL_checkinteger(lua, 1));
  return 1;
}

__attribute__((visibility("default"))) int luaopen_native(lua_State* lua) {
  lua_pushcfunction(lua, twice);
  return 1;
}
