if(NOT MOLT_SANITIZE MATCHES address OR NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  return()
endif()

# The code under test is compiled again here, since libFuzzer steers by its coverage. The test is a short run with a
# fixed seed; run the program without -runs for a long one.
function(molt_fuzzer name runs)
  add_executable(${name} ${name}.cpp ${ARGN})
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/test-bin")
  target_include_directories(${name} PRIVATE "${PROJECT_SOURCE_DIR}/host")
  target_compile_options(${name} PRIVATE -fsanitize=fuzzer)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  target_link_libraries(${name} PRIVATE molt::sdk)
  molt_for_tests_only(${name})
  add_test(NAME ${name} COMMAND ${name} -seed=1 -runs=${runs} -max_len=512 -timeout=60 -verbosity=0)
endfunction()

molt_fuzzer(framing_fuzz 20000 "${PROJECT_SOURCE_DIR}/host/wire/framing.cpp" "${PROJECT_SOURCE_DIR}/host/net/proxy.cpp")
molt_fuzzer(decoder_fuzz 20000)
molt_fuzzer(lane_fuzz 20000)
target_link_libraries(lane_fuzz PRIVATE molt::testing) # whose isolation/ has coverage in this build
