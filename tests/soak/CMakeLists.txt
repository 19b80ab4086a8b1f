# A player that crashes on some amounts, after it has taken the gold and before it has posted it.
set(spend "state.has.gold -= gold;")
molt_edited_copy(broken_player.cpp market/player.cpp "${spend}" "${spend} if (gold % 3 == 0) std::abort();")
molt_own_module(market_player_broken FOLDER market_broken AS market_player
                SOURCES "${CMAKE_CURRENT_BINARY_DIR}/broken_player.cpp")
target_include_directories(market_player_broken PRIVATE "${PROJECT_SOURCE_DIR}/examples/market")

molt_test_program(soak_tests)
add_dependencies(soak_tests js_client arena_map_broken market_player_broken)
set_tests_properties(chaos_test PROPERTIES TIMEOUT 900)
