molt_own_module(counter SOURCES counter.cpp)
