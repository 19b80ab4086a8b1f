# The client, built as a package in the build's js/node_modules/, where the arena's page and the tests find it. It takes
# Node.js and the npm registry, which nothing else does, so it is not a part of `all`.
set(package "${PROJECT_BINARY_DIR}/js/node_modules/molt-client")
file(GLOB sources CONFIGURE_DEPENDS src/*.ts)
add_custom_command(OUTPUT "${package}/node_modules/.package-lock.json"
                   COMMAND "${CMAKE_COMMAND}" -E copy package.json package-lock.json "${package}"
                   COMMAND npm ci --prefix "${package}" --prefer-offline --no-audit --no-fund --loglevel error
                   DEPENDS package.json package-lock.json WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}" VERBATIM)
add_custom_command(OUTPUT "${package}/dist/index.js"
                   COMMAND "${CMAKE_COMMAND}" -E rm -rf "${package}/src" "${package}/dist"
                   COMMAND "${CMAKE_COMMAND}" -E copy_directory src "${package}/src"
                   COMMAND "${CMAKE_COMMAND}" -E copy tsconfig.json "${package}"
                   COMMAND tsc --project "${package}"
                   DEPENDS ${sources} tsconfig.json "${package}/node_modules/.package-lock.json"
                   WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}" VERBATIM)
add_custom_target(js_client DEPENDS "${package}/dist/index.js")
add_dependencies(molt_tests js_client)
