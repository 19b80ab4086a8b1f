molt_test_program(unit_tests molt::testing)
molt_test_isolated(unit_tests "puppet mover echo gate kv_table kv_watchdog redis" calls_test life_test timers_test kit_test kit_net_test moves_test)
target_sources(unit_tests PRIVATE abi_layout.c)
set_source_files_properties(abi_layout.c PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON SKIP_PRECOMPILE_HEADERS ON)
target_include_directories(unit_tests PRIVATE "${PROJECT_SOURCE_DIR}/examples")

if(NOT MOLT_SANITIZE)
  add_test(NAME scheduler_model COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/check_model.sh")
endif()
