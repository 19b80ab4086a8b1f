molt_host_part(loader)
if(MOLT_SANITIZE) # unoptimised, hashing the modules takes a sixth of the tests' time
  target_compile_options(molt_loader PRIVATE -O1)
endif()
