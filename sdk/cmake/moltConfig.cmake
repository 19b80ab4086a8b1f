# find_package(molt) gives molt_add_module, MOLT_STANDARD_MODULE_DIR, and the targets molt::sdk, molt::testing and
# molt::molt. In a project that has not enabled C++ yet, it also picks a compiler that the SDK works with.
if(NOT CMAKE_CXX_COMPILER_LOADED)
  include("${CMAKE_CURRENT_LIST_DIR}/MoltCompiler.cmake")
  enable_language(CXX)
endif()

include(CMakeFindDependencyMacro)
find_dependency(Boost 1.81)
find_dependency(fmt 9)
include("${CMAKE_CURRENT_LIST_DIR}/moltTargets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/MoltModule.cmake")
find_path(MOLT_STANDARD_MODULE_DIR logger.so PATHS "${CMAKE_CURRENT_LIST_DIR}/../../.."
          PATH_SUFFIXES lib/molt/modules modules NO_DEFAULT_PATH)
