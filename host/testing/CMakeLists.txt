# Only the parts that need no library beyond the SDK's own.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(molt_testing STATIC ${sources} $<TARGET_OBJECTS:molt_base> $<TARGET_OBJECTS:molt_sched>
            $<TARGET_OBJECTS:molt_core> $<TARGET_OBJECTS:molt_upgrade> $<TARGET_OBJECTS:molt_timer>
            $<TARGET_OBJECTS:molt_loader> $<TARGET_OBJECTS:molt_schema> $<TARGET_OBJECTS:molt_blobs>
            $<TARGET_OBJECTS:molt_wire> $<TARGET_OBJECTS:molt_isolation> $<TARGET_OBJECTS:molt_groups>
            $<TARGET_OBJECTS:molt_entity>)
add_library(molt::testing ALIAS molt_testing)
set_target_properties(molt_testing PROPERTIES UNITY_BUILD ON EXPORT_NAME testing)
target_include_directories(molt_testing PRIVATE "${PROJECT_SOURCE_DIR}/host")
target_link_libraries(molt_testing PUBLIC molt::sdk PRIVATE ${CMAKE_DL_LIBS})

# A test program can be anywhere, so it is told where the standard modules are: by this target, even in an installation
# that has been moved. One that is linked by hand gets the folders that the library was built for.
target_compile_definitions(molt_testing
  INTERFACE "$<INSTALL_INTERFACE:MOLT_DETAIL_STANDARD_MODULES=\"$<INSTALL_PREFIX>/lib/molt/modules\">"
  PRIVATE MOLT_BUILT_MODULES="${MOLT_MODULE_DIR}" MOLT_INSTALLED_MODULES="${CMAKE_INSTALL_PREFIX}/lib/molt/modules")
