molt_own_module(net_puppet FOLDER net AS puppet SOURCES puppet.cpp)
molt_test_program(net_tests)

add_library(slow_resolver MODULE slow_resolver.c)
target_compile_definitions(slow_resolver PRIVATE _GNU_SOURCE)
target_compile_options(slow_resolver PRIVATE -fno-sanitize=all)
set_target_properties(slow_resolver PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/fixtures/net")
molt_for_tests_only(slow_resolver)
