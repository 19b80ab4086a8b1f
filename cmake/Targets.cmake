# How molt's own targets are built. Each library and test suite is one translation unit, because parsing headers is
# most of the build and of the lint.

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_C_STANDARD 99)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -g1 -DNDEBUG") # line tables, for stall and crash reports
set(MOLT_MODULE_DIR "${PROJECT_BINARY_DIR}/modules")
add_link_options(LINKER:--as-needed)

if(MOLT_SANITIZE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O0 -g1 -D_GLIBCXX_ASSERTIONS")
  add_compile_options(-fsanitize=${MOLT_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_compile_definitions(MOLT_SANITIZED)
  add_link_options(-fsanitize=${MOLT_SANITIZE})
  # The sanitizers' tables hold 700,000 pointers, which each probe and each child would have to relocate.
  add_link_options($<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:-no-pie>)
else() # looking for these takes time, and once is enough
  add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wimplicit-fallthrough
                      -Wno-missing-field-initializers "$<$<COMPILE_LANGUAGE:CXX>:-Wnon-virtual-dtor>")
endif()
add_compile_options($<$<BOOL:${MOLT_WERROR}>:-Werror>)

option(MOLT_PRECOMPILE "Share precompiled headers between molt's own targets (Clang only)" OFF)
set(CMAKE_PCH_PROLOGUE "") # CMake's makes them system headers, which would silence the warnings in ours

# Headers that are parsed, and their templates instantiated, once for all the targets that ask for them by this name.
# Clang refuses them to a target whose -O, -fPIC or -fsanitize differs. tools/tidy.py reads each unit without them, so an
# #include that is missing still fails.
function(molt_precompile name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "HEADERS;LIBRARIES;OPTIONS")
  if(MOLT_PRECOMPILE)
    file(CONFIGURE OUTPUT molt_pch.cpp CONTENT "")
    add_library(molt_pch_${name} OBJECT EXCLUDE_FROM_ALL "${CMAKE_CURRENT_BINARY_DIR}/molt_pch.cpp")
    target_precompile_headers(molt_pch_${name} PRIVATE ${arg_HEADERS})
    target_link_libraries(molt_pch_${name} PRIVATE molt::sdk ${arg_LIBRARIES})
    target_compile_options(molt_pch_${name} PRIVATE ${arg_OPTIONS})
  endif()
endfunction()

function(molt_use_precompiled target name)
  if(MOLT_PRECOMPILE)
    target_precompile_headers(${target} REUSE_FROM molt_pch_${name})
  endif()
endfunction()

set(as_module -fPIC -fvisibility=hidden -fvisibility-inlines-hidden)
molt_precompile(module HEADERS <molt/molt.hpp> OPTIONS ${as_module})
molt_precompile(fixture HEADERS <molt/molt.hpp> OPTIONS ${as_module} -O0)
molt_precompile(host HEADERS <condition_variable> <deque> <filesystem> <list> <mutex> <set> <thread> <unordered_set>
                <fmt/format.h> <nlohmann/json.hpp> <molt/value.hpp> LIBRARIES nlohmann_json::nlohmann_json)

# Every folder below `parent` that has a CMakeLists.txt. They are built below a folder of the same name, or below the
# one that a second argument names.
function(molt_add_folders parent)
  set(built_in "${parent}")
  if(ARGC GREATER 1)
    set(built_in "${ARGV1}")
  endif()
  file(GLOB lists CONFIGURE_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/${parent}/*/CMakeLists.txt")
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH folder)
    cmake_path(GET folder FILENAME name)
    add_subdirectory("${folder}" "${built_in}/${name}")
  endforeach()
endfunction()

# Writes a header whose `variable` has the relative path and the text of each file below `folder`.
function(molt_embed header variable folder)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE "${folder}" "${folder}/*")
  foreach(file IN LISTS files)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${folder}/${file}")
    file(READ "${folder}/${file}" text)
    string(APPEND entries "{\"${file}\", R\"molt(${text})molt\"},\n")
  endforeach()
  file(CONFIGURE OUTPUT "${header}" @ONLY CONTENT "#pragma once\n#include <initializer_list>\n#include <utility>
inline constexpr std::initializer_list<std::pair<const char*, const char*>> @variable@ = {\n@entries@};\n")
endfunction()

function(molt_for_tests_only target)
  set_target_properties(${target} PROPERTIES EXCLUDE_FROM_ALL ON)
  add_dependencies(molt_tests ${target})
endfunction()

# A module of this project. STANDARD ones are installed. A test's goes to its own FOLDER below the build's fixtures/,
# so that several builds of one module can exist; AS is then its name, if that is not the target's.
function(molt_own_module target)
  cmake_parse_arguments(PARSE_ARGV 1 arg STANDARD "FOLDER;AS" "SOURCES;LIBRARIES;DEFINES")
  if(arg_FOLDER)
    set(MOLT_MODULE_DIR "${PROJECT_BINARY_DIR}/fixtures/${arg_FOLDER}")
  endif()
  molt_add_module(${target} ${arg_SOURCES})
  target_link_libraries(${target} PRIVATE ${arg_LIBRARIES})
  target_compile_definitions(${target} PRIVATE ${arg_DEFINES})
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON)
  if(arg_AS)
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${arg_AS})
  endif()
  set(kind module)
  if(arg_FOLDER AND NOT arg_FOLDER MATCHES "^bench")
    set(kind fixture)
    target_compile_options(${target} PRIVATE -O0)
    molt_for_tests_only(${target})
  endif()
  if(arg_SOURCES MATCHES "\\.cpp")
    molt_use_precompiled(${target} ${kind})
  endif()
  if(arg_STANDARD)
    install(TARGETS ${target} LIBRARY DESTINATION lib/molt/modules)
  endif()
endfunction()

# One folder of host/, as a part of the host library.
function(molt_host_part name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/*.cpp")
  add_library(molt_${name} OBJECT ${sources})
  target_include_directories(molt_${name} PRIVATE "${PROJECT_SOURCE_DIR}/host")
  target_link_libraries(molt_${name} PRIVATE molt::sdk ${ARGN})
  set_target_properties(molt_${name} PROPERTIES UNITY_BUILD ON)
  if(NOT (MOLT_SANITIZE AND name STREQUAL "isolation")) # which has flags of its own there
    molt_use_precompiled(molt_${name} host)
  endif()
  target_sources(molt_host PRIVATE $<TARGET_OBJECTS:molt_${name}>)
  target_link_libraries(molt_host PUBLIC ${ARGN})
endfunction()
