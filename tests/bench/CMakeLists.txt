if(MOLT_SANITIZE)
  return()
endif()
molt_own_module(bench_actor FOLDER bench AS actor SOURCES actor.cpp)
molt_own_module(bench_driver FOLDER bench AS driver SOURCES driver.cpp)
add_executable(molt-bench main.cpp)
target_link_libraries(molt-bench PRIVATE molt_host)
add_dependencies(molt-bench bench_actor bench_driver logger)

foreach(program echo_load asio_echo)
  add_executable(${program} EXCLUDE_FROM_ALL peers/${program}.cpp)
  target_link_libraries(${program} PRIVATE Boost::headers Threads::Threads)
endforeach()

# Each workload checks its own result, so a run is a test of correctness, whatever its speed.
foreach(workload pairs fanin call spawn upgrade)
  add_test(NAME bench_${workload} COMMAND molt-bench ${workload})
endforeach()

add_subdirectory(cluster)
