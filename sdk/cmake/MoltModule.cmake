# molt_add_module(NAME SOURCE...) builds NAME.so in MOLT_MODULE_DIR, which is <build>/modules unless it is set.
#
# The version script leaves one exported symbol. Without it, GCC's unique symbols would be shared between a module's
# generations, and keep the first one mapped for ever.
function(molt_add_module name)
  if(NOT CMAKE_CXX_COMPILER_LOADED AND ARGN MATCHES "\\.(cpp|cc|cxx)")
    message(FATAL_ERROR "molt_add_module needs C++ in this project: call enable_language(CXX) first")
  endif()
  if(NOT MOLT_MODULE_DIR)
    set(MOLT_MODULE_DIR "${CMAKE_BINARY_DIR}/modules")
  endif()
  add_library(${name} MODULE ${ARGN})
  target_link_libraries(${name} PRIVATE molt::sdk)
  target_link_options(${name} PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_FUNCTION_LIST_DIR}/exports.map"
                                      "LINKER:--build-id" "LINKER:--as-needed")
  set_target_properties(${name} PROPERTIES
    DEFINE_SYMBOL "" # with a macro of its own, GCC would refuse it another module's precompiled headers
    PREFIX "" LIBRARY_OUTPUT_DIRECTORY "$<1:${MOLT_MODULE_DIR}>"
    C_VISIBILITY_PRESET hidden CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
endfunction()
