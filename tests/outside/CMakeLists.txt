# What a user does from outside this tree. It is mostly compiling, which a sanitizer adds nothing to.
if(NOT MOLT_SANITIZE)
  molt_test_program(outside_tests)
  target_compile_definitions(outside_tests PRIVATE MOLT_CXX="${CMAKE_CXX_COMPILER}")
  set_tests_properties(install_test PROPERTIES TIMEOUT 1200 COST 1000)
  set_tests_properties(tutorial_test PROPERTIES TIMEOUT 1200 COST 500)
endif()
