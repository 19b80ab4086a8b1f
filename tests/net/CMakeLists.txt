molt_own_module(net_puppet FOLDER net AS puppet SOURCES puppet.cpp)
molt_test_program(net_tests)
