find_library(MOLT_SODIUM sodium REQUIRED)
find_library(MOLT_UTF8PROC utf8proc REQUIRED)

molt_own_module(arena_account SOURCES account.cpp)
molt_own_module(arena_login SOURCES login.cpp names.cpp passwords.cpp plain_records.cpp text_frames.cpp
                LIBRARIES ${MOLT_SODIUM} ${MOLT_UTF8PROC})
molt_own_module(arena_map SOURCES map.cpp text_frames.cpp world.cpp)
molt_own_module(arena_bots SOURCES bots.cpp)

# The page is checked against the modules' types, and bundled into the one file that the gate serves.
file(GLOB page CONFIGURE_DEPENDS page/*)
add_custom_command(OUTPUT "${PROJECT_BINARY_DIR}/arena.html"
                   COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/build_page.sh" "${PROJECT_BINARY_DIR}"
                   DEPENDS build_page.sh ${page} molt arena_login arena_map js_client
                           "${PROJECT_BINARY_DIR}/js/node_modules/molt-client/dist/index.js" VERBATIM)
add_custom_target(arena_page DEPENDS "${PROJECT_BINARY_DIR}/arena.html")
add_dependencies(molt_tests arena_page)
