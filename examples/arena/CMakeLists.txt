find_library(MOLT_SODIUM sodium REQUIRED)

molt_own_module(arena_login SOURCES login.cpp credentials.cpp LIBRARIES ${MOLT_SODIUM})
molt_own_module(arena_map SOURCES map.cpp protocol.cpp world.cpp)
molt_own_module(arena_bots SOURCES bots.cpp)

# The gate serves one file, so the style and the scripts are put into the page.
foreach(part style.css scene.js client.js)
  file(READ page/${part} ${part})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/${part})
endforeach()
configure_file(page/index.html "${PROJECT_BINARY_DIR}/arena.html" @ONLY)
