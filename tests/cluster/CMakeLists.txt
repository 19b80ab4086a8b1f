molt_own_module(envoy FOLDER common SOURCES envoy.cpp DEFINES ENVOY_BUILD=1)
molt_own_module(envoy_2 FOLDER envoy_2 AS envoy SOURCES envoy.cpp DEFINES ENVOY_BUILD=2)
molt_test_program(cluster_tests)
if(NOT MOLT_SANITIZE) # it is mostly waiting, and uses no code that the others do not
  molt_test_isolated(cluster_tests envoy cluster_names_test)
endif()
