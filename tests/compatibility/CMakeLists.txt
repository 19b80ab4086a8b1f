# Today's molt beside the release, which is built from the history. A sanitizer could not see into that one.
if(NOT MOLT_SANITIZE)
  set(release eff1649)
  set(folder "${PROJECT_BINARY_DIR}/releases/${release}")
  add_test(NAME build_release COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/build_release.sh" ${release} "${folder}")
  set_tests_properties(build_release PROPERTIES FIXTURES_SETUP release TIMEOUT 1200 COST 2000)

  molt_test_program(compatibility_tests)
  target_compile_definitions(compatibility_tests PRIVATE MOLT_RELEASE_DIR="${folder}" MOLT_CXX="${CMAKE_CXX_COMPILER}")
  set_tests_properties(released_commands_test released_data_test released_link_test released_modules_test
                       PROPERTIES FIXTURES_REQUIRED release)
endif()
