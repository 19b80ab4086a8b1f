molt_test_program(unit_tests molt::testing)
target_sources(unit_tests PRIVATE abi_layout.c)
target_include_directories(unit_tests PRIVATE "${PROJECT_SOURCE_DIR}/examples")

if(NOT MOLT_SANITIZE)
  add_test(NAME scheduler_model COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/check_model.sh")
endif()
