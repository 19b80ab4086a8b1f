# The map as the tour edits it.
set(arena "${PROJECT_SOURCE_DIR}/examples/arena")
molt_edited_copy(edited_rules.hpp arena/rules.hpp "magnet_range = 0" "magnet_range = 220")
molt_own_module(arena_map_edited FOLDER arena AS arena_map
                SOURCES "${arena}/map.cpp" "${arena}/text_frames.cpp" "${arena}/world.cpp")
target_compile_options(arena_map_edited PRIVATE -include "${CMAKE_CURRENT_BINARY_DIR}/edited_rules.hpp")

# And as it breaks it.
set(dash "void dash(Player& player) {")
molt_edited_copy(broken/world.cpp arena/world.cpp "${dash}" "${dash} Player* volatile rival = nullptr; rival->stunned = 1;")
molt_own_module(arena_map_broken FOLDER arena_broken AS arena_map
                SOURCES "${arena}/map.cpp" "${arena}/text_frames.cpp" "${CMAKE_CURRENT_BINARY_DIR}/broken/world.cpp")
target_include_directories(arena_map_broken PRIVATE "${arena}")
target_compile_options(arena_map_broken PRIVATE -fno-sanitize=undefined)

molt_test_program(arena_tests molt::testing)
target_include_directories(arena_tests PRIVATE "${PROJECT_SOURCE_DIR}/examples")

function(arena_script name script)
  add_test(NAME ${name} COMMAND /usr/bin/python3 -B "${CMAKE_CURRENT_SOURCE_DIR}/${script}" ${ARGN})
  set_tests_properties(${name} PROPERTIES TIMEOUT 400 ENVIRONMENT "MOLT_BUILD_DIR=${PROJECT_BINARY_DIR}"
                       ENVIRONMENT_MODIFICATION "${environment_changes}")
endfunction()
arena_script(arena_login_test login_test.py)
arena_script(arena_tour_test tour_test.py)

if(NOT MOLT_SANITIZE) # it is about the page, to which a sanitizer adds nothing
  arena_script(arena_page_test page_test.py)
endif()

# Each benchmark checks its own result, so a short run is a test of correctness, whatever its speed.
if(NOT MOLT_SANITIZE)
  molt_own_module(store_writers FOLDER bench SOURCES store_writers.cpp)
  arena_script(bench_arena bench.py arena --players 30 --maps 3 --seconds 1 --upgrades 2)
  arena_script(arena_crowd_test crowd_test.py)
  set_tests_properties(arena_crowd_test PROPERTIES RUN_SERIAL ON) # bots that fall far behind are cut off
  arena_script(bench_store bench.py store --seconds 0.2)
endif()
