molt_own_module(net_puppet FOLDER net AS puppet SOURCES puppet.cpp)
molt_own_module(net_site FOLDER net AS site SOURCES site.cpp)
molt_test_program(net_tests)
molt_test_isolated(net_tests "puppet echo gate" busy_sockets_test gate_test hand_over_test net_examples_test
                   outbound_test pressure_test resume_test tcp_test tls_test websocket_test)
molt_test_isolated(net_tests site http_test)

add_library(slow_resolver MODULE slow_resolver.c)
target_compile_definitions(slow_resolver PRIVATE _GNU_SOURCE)
target_compile_options(slow_resolver PRIVATE -fno-sanitize=all)
set_target_properties(slow_resolver PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/fixtures/net")
molt_for_tests_only(slow_resolver)
