molt_host_part(loader)
if(MOLT_SANITIZE) # with a check for each byte, hashing the modules takes an eighth of the tests' time
  set_source_files_properties(build_hash.cpp PROPERTIES COMPILE_OPTIONS "-O2;-fno-sanitize=all" SKIP_PRECOMPILE_HEADERS ON)
endif()
