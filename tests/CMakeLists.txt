find_package(Boost 1.81 REQUIRED COMPONENTS unit_test_framework)

add_compile_options(-Wno-conversion -Wno-shadow)

file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
add_library(molt_test_support STATIC EXCLUDE_FROM_ALL ${support})
set_target_properties(molt_test_support PROPERTIES UNITY_BUILD ON)
target_include_directories(molt_test_support PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
target_compile_options(molt_test_support PUBLIC -O0) # the compiler would spend more time on tests than it saves them
target_compile_definitions(molt_test_support PRIVATE MOLT_BUILD_DIR="${PROJECT_BINARY_DIR}" MOLT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(molt_test_support PUBLIC molt_host Boost::unit_test_framework)

molt_precompile(test HEADERS <future> <random> <thread> <molt/molt.hpp> "${CMAKE_CURRENT_SOURCE_DIR}/support/support.hpp"
                LIBRARIES Boost::unit_test_framework OPTIONS -O0 "-I${PROJECT_SOURCE_DIR}/host")
molt_use_precompiled(molt_test_support test)

# An isolated module's process, and a node that is late to stop, end without joining their threads, on purpose. TSan
# would report that, and sleep for a second each time. Anywhere else, std::thread would abort.
set(sanitizer_options "TSAN_OPTIONS=report_thread_leaks=0:atexit_sleep_ms=0")

# For each stack that a sanitized program logs, GNU's addr2line takes four seconds, and LLVM's a fifth of one.
if(MOLT_SANITIZE)
  find_program(LLVM_ADDR2LINE NAMES llvm-addr2line-19 llvm-addr2line REQUIRED)
  file(CREATE_LINK "${LLVM_ADDR2LINE}" "${CMAKE_CURRENT_BINARY_DIR}/addr2line" SYMBOLIC)
  set(environment_changes "PATH=path_list_prepend:${CMAKE_CURRENT_BINARY_DIR}")
endif()

# A sanitizer's report from a child process shows only in the output.
function(molt_add_suite test program suite)
  add_test(NAME ${test} COMMAND ${program} --run_test=${suite} --catch_system_errors=no --report_level=short)
  set_tests_properties(${test} PROPERTIES TIMEOUT 400 ENVIRONMENT "${sanitizer_options};${ARGN}"
                       ENVIRONMENT_MODIFICATION "${environment_changes}"
                       FAIL_REGULAR_EXPRESSION "SUMMARY: [A-Za-z]*Sanitizer")
endfunction()

# One program from the *_test.cpp files of the current folder. Each file holds one Boost.Test suite, named after it,
# and is one CTest test.
function(molt_test_program name)
  file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
  add_executable(${name} ${sources})
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/test-bin")
  target_link_libraries(${name} PRIVATE molt_test_support ${ARGN})
  molt_use_precompiled(${name} test)
  molt_for_tests_only(${name})
  foreach(source IN LISTS sources)
    cmake_path(GET source STEM suite)
    molt_add_suite(${suite} ${name} ${suite})
  endforeach()
endfunction()

# Runs suites of that program a second time, with these modules isolated.
function(molt_test_isolated name modules)
  foreach(suite IN LISTS ARGN)
    molt_add_suite(${suite}_isolated ${name} ${suite} "MOLT_TEST_ISOLATE=${modules}")
  endforeach()
endfunction()

# Writes a copy of one of the examples' files, with one edit, below the current build folder.
function(molt_edited_copy copy example old new)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/examples/${example}")
  file(READ "${PROJECT_SOURCE_DIR}/examples/${example}" text)
  string(REPLACE "${old}" "${new}" text "${text}")
  file(CONFIGURE OUTPUT "${copy}" CONTENT "${text}" @ONLY)
endfunction()

molt_add_folders(.)
