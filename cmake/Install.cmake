# An installation finds its parts relative to itself, so it can be moved. The build tree gets the same CMake package,
# so that a project of `molt new` also works with a molt that was never installed, such as a subproject's.
include(CMakePackageConfigHelpers)

set(package_dir lib/cmake/molt)
file(GLOB package_files CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/sdk/cmake/*")
write_basic_package_version_file("${package_dir}/moltConfigVersion.cmake" COMPATIBILITY AnyNewerVersion)
foreach(file IN LISTS package_files)
  configure_file("${file}" "${PROJECT_BINARY_DIR}/${package_dir}/" COPYONLY)
endforeach()
export(TARGETS molt molt_sdk molt_testing NAMESPACE molt:: FILE "${package_dir}/moltTargets.cmake")
if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

install(TARGETS molt molt_sdk molt_testing EXPORT molt RUNTIME DESTINATION bin ARCHIVE DESTINATION lib)
install(EXPORT molt NAMESPACE molt:: FILE moltTargets.cmake DESTINATION ${package_dir})
install(FILES ${package_files} "${PROJECT_BINARY_DIR}/${package_dir}/moltConfigVersion.cmake" DESTINATION ${package_dir})
install(DIRECTORY sdk/include/ DESTINATION include)
configure_file(sdk/molt.pc.in molt.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/molt.pc" DESTINATION lib/pkgconfig)
install(FILES conf/production.toml conf/molt.service DESTINATION share/molt)
# As source, so that building molt takes no Node.js.
install(DIRECTORY clients/js/src DESTINATION share/molt/client)
install(FILES clients/js/package.json clients/js/tsconfig.json clients/js/README.md DESTINATION share/molt/client)
install(FILES conf/completion.bash DESTINATION share/bash-completion/completions RENAME molt)
install(DIRECTORY docs DESTINATION share/doc/molt)
install(FILES README.md DESTINATION share/doc/molt)
# What the manual quotes and links to, for reading. conf/ also has what nodes that ran there have left.
install(DIRECTORY examples DESTINATION share/doc/molt PATTERN CMakeLists.txt EXCLUDE)
file(GLOB sample_configs CONFIGURE_DEPENDS conf/*.toml)
install(FILES ${sample_configs} conf/molt.service DESTINATION share/doc/molt/conf)
file(GLOB abi_headers CONFIGURE_DEPENDS sdk/include/molt/*abi.h)
install(FILES ${abi_headers} DESTINATION share/doc/molt/sdk/include/molt)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT "The molt project")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libboost1.81-dev, libfmt-dev, nlohmann-json3-dev") # the SDK's headers include theirs
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "clang-19, cmake, make, binutils")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "nats-server, postgresql")
include(CPack)
