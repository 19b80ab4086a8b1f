molt_own_module(bench_hello FOLDER bench AS hello SOURCES hello.cpp) # which http_test uses too
if(MOLT_SANITIZE)
  return()
endif()
molt_own_module(bench_actor FOLDER bench AS actor SOURCES actor.cpp)
molt_own_module(bench_driver FOLDER bench AS driver SOURCES driver.cpp)
molt_own_module(bench_mixer FOLDER bench AS mixer SOURCES mixer.cpp)
molt_own_module(bench_wanderer FOLDER bench AS wanderer SOURCES wanderer.cpp)
molt_own_module(bench_guarded FOLDER bench AS guarded SOURCES guarded.cpp)
molt_own_module(bench_guard FOLDER bench AS guard SOURCES guard.cpp)
molt_own_module(bench_purse FOLDER bench AS purse SOURCES purse.cpp)
molt_own_module(bench_teller FOLDER bench AS teller SOURCES teller.cpp)
add_executable(molt-bench main.cpp)
target_link_libraries(molt-bench PRIVATE molt_host)
add_dependencies(molt-bench bench_actor bench_driver bench_mixer bench_wanderer bench_guarded bench_guard bench_purse
  bench_teller echo_load logger store)

foreach(program echo_load asio_echo beast_http)
  add_executable(${program} EXCLUDE_FROM_ALL peers/${program}.cpp)
  target_link_libraries(${program} PRIVATE Boost::headers Threads::Threads)
endforeach()

# Each workload checks its own result, so a run is a test of correctness, whatever its speed.
foreach(workload pairs fanin call call_by_name mesh call_jobs spawn upgrade isolated_crash)
  add_test(NAME bench_${workload} COMMAND molt-bench ${workload})
endforeach()
add_test(NAME bench_isolated COMMAND molt-bench isolated --size 1000)
add_test(NAME bench_entities COMMAND molt-bench entities --size 2000)
add_test(NAME bench_entities_stored COMMAND molt-bench entities_stored --size 2000)

add_subdirectory(cluster)
