molt_own_module(datacenter STANDARD SOURCES datacenter.cpp)
