molt_host_part(isolation)
if(MOLT_SANITIZE MATCHES address AND CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  target_compile_options(molt_isolation PRIVATE -fsanitize=fuzzer-no-link) # for lane_fuzz to steer by
endif()
