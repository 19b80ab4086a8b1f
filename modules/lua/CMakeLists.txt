# Lua as compiled for C: the one for C++ throws an exception for every yield.
find_path(MOLT_LUA_HEADERS lua.hpp PATH_SUFFIXES lua5.4 ${required_by_tests})
find_library(MOLT_LUA lua5.4 ${required_by_tests})
find_library(MOLT_LUA_CJSON lua5.4-cjson ${required_by_tests})
if(NOT (MOLT_LUA_HEADERS AND MOLT_LUA AND MOLT_LUA_CJSON))
  message(STATUS "molt: leaving out Lua, which needs Lua 5.4 and its cjson (liblua5.4-dev, lua-cjson-dev)")
  return()
endif()

# Below the modules, since it is none until the loader has joined a script to it.
set(standard_folder "${MOLT_MODULE_DIR}")
set(MOLT_MODULE_DIR "${standard_folder}/lua")
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
molt_own_module(lua_runtime AS runtime SOURCES ${sources}
                LIBRARIES ${MOLT_LUA_CJSON} ${MOLT_LUA} OpenSSL::Crypto nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
molt_embed(lua_libraries.hpp lua_libraries "${CMAKE_CURRENT_SOURCE_DIR}/lib")
target_include_directories(lua_runtime SYSTEM PRIVATE "${MOLT_LUA_HEADERS}" "${CMAKE_CURRENT_BINARY_DIR}")
target_compile_options(lua_runtime PRIVATE -fno-plt) # most of what it does is to call Lua's library
if(NOT MOLT_SANITIZE) # each build of each script is a copy of it
  target_link_options(lua_runtime PRIVATE LINKER:--strip-debug)
endif()
if(MOLT_SANITIZE STREQUAL "thread") # TSan does not see Lua's longjmp, so its own copy of the stack would only grow
  target_compile_options(lua_runtime PRIVATE "SHELL:-mllvm -tsan-instrument-func-entry-exit=0")
endif()
install(TARGETS lua_runtime LIBRARY DESTINATION lib/molt/modules/lua)

file(GLOB services CONFIGURE_DEPENDS services/*.lua)
file(MAKE_DIRECTORY "${standard_folder}")
foreach(service IN LISTS services)
  configure_file("${service}" "${standard_folder}/" COPYONLY)
endforeach()
install(FILES ${services} DESTINATION lib/molt/modules)
