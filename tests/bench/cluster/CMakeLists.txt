molt_own_module(bench_far FOLDER bench_cluster AS far SOURCES far.cpp)
find_library(MOLT_NATS nats REQUIRED)
add_executable(nats_load nats_load.cpp)
target_link_libraries(nats_load PRIVATE ${MOLT_NATS})

# Both programs check what they receive, so a short run is a test of correctness, whatever its speed.
add_test(NAME bench_cluster COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/compare.py" --build "${PROJECT_BINARY_DIR}" --runs 1 --ms 50)
add_test(NAME bench_cluster_entities COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/entities.py" --build "${PROJECT_BINARY_DIR}" --quick)
