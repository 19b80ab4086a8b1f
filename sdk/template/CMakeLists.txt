cmake_minimum_required(VERSION 3.25)
project(sample NONE) # molt enables C++, with a compiler that gets coroutines right
find_package(molt REQUIRED HINTS "@MOLT_PREFIX@")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Debug) # quick to rebuild; use -DCMAKE_BUILD_TYPE=RelWithDebInfo for production
endif()

molt_add_module(sample sample.cpp)
# Parsed once, and not at each rebuild. Another module shares them by target_precompile_headers(NAME REUSE_FROM sample).
target_precompile_headers(sample PRIVATE <molt/molt.hpp> <molt/client_api.hpp> <molt/json.hpp>)

enable_testing()
add_executable(sample_test sample_test.cpp)
target_link_libraries(sample_test PRIVATE molt::testing)
add_test(NAME sample_test COMMAND sample_test "$<TARGET_FILE_DIR:sample>")
