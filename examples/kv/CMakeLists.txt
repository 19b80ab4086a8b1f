foreach(part watchdog agent table)
  molt_own_module(kv_${part} SOURCES ${part}.cpp)
endforeach()

add_executable(kv-client client.cpp)
target_link_libraries(kv-client PRIVATE molt::sdk Threads::Threads)
target_compile_options(kv-client PRIVATE -O0) # it only waits, and Asio takes long to optimise
