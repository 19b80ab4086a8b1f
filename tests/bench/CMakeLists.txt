if(MOLT_SANITIZE)
  return()
endif()
molt_own_module(bench_actor FOLDER bench AS actor SOURCES actor.cpp)
molt_own_module(bench_driver FOLDER bench AS driver SOURCES driver.cpp)
molt_own_module(bench_guarded FOLDER bench AS guarded SOURCES guarded.cpp)
molt_own_module(bench_guard FOLDER bench AS guard SOURCES guard.cpp)
add_executable(molt-bench main.cpp)
target_link_libraries(molt-bench PRIVATE molt_host)
add_dependencies(molt-bench bench_actor bench_driver bench_guarded bench_guard logger)

foreach(program echo_load asio_echo)
  add_executable(${program} EXCLUDE_FROM_ALL peers/${program}.cpp)
  target_link_libraries(${program} PRIVATE Boost::headers Threads::Threads)
endforeach()

# Each workload checks its own result, so a run is a test of correctness, whatever its speed.
foreach(workload pairs fanin call spawn upgrade isolated isolated_crash)
  add_test(NAME bench_${workload} COMMAND molt-bench ${workload})
endforeach()

add_subdirectory(cluster)
