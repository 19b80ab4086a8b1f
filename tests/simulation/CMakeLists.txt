if(MOLT_SANITIZE MATCHES thread) # a simulation has only one thread
  return()
endif()
foreach(build 1 2)
  molt_own_module(pawn_${build} FOLDER pawn_${build} AS pawn SOURCES pawn.cpp DEFINES BUILD=${build})
endforeach()
molt_test_program(simulation_tests molt::testing)
add_dependencies(simulation_tests vault_first vault_grown)
