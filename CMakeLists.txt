cmake_minimum_required(VERSION 3.25)
include(sdk/cmake/MoltCompiler.cmake)
project(molt VERSION 0.1.0 LANGUAGES C CXX DESCRIPTION "A host for native services that are upgraded while they run")

option(MOLT_TESTS "Build the tests, benchmarks and examples" ${PROJECT_IS_TOP_LEVEL})
option(MOLT_WERROR "Treat warnings as errors" OFF)
set(MOLT_SANITIZE "" CACHE STRING "What -fsanitize= gets: address,undefined or thread")

find_package(Threads REQUIRED)
find_package(Boost 1.81 REQUIRED GLOBAL)
find_package(fmt 9 REQUIRED GLOBAL)
find_package(OpenSSL 3 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(tomlplusplus REQUIRED)
# Lua and postgres_store are left out if their libraries are absent, but never from a build that is tested and packaged.
set(required_by_tests "")
if(MOLT_TESTS)
  set(required_by_tests REQUIRED)
endif()

include(sdk/cmake/MoltModule.cmake)
include(cmake/Targets.cmake)

add_subdirectory(sdk)
add_subdirectory(host)
molt_add_folders(modules standard-modules) # build/modules is for the .so files alone
include(cmake/Install.cmake)
set(MOLT_STANDARD_MODULE_DIR "${MOLT_MODULE_DIR}" CACHE INTERNAL "")
if(MOLT_TESTS)
  enable_testing()
  add_custom_target(molt_tests) # what only the tests need, and `all` leaves out
  add_subdirectory(clients/js)
  molt_add_folders(examples)
  add_subdirectory(tests)
endif()
