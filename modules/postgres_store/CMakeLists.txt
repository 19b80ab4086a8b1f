find_package(PostgreSQL QUIET ${required_by_tests})
if(NOT PostgreSQL_FOUND)
  message(STATUS "molt: leaving out postgres_store, which needs libpq (libpq-dev)")
  return()
endif()
molt_own_module(postgres_store STANDARD LIBRARIES PostgreSQL::PostgreSQL
                SOURCES postgres_store.cpp binary.cpp connection.cpp database.cpp merged_write.cpp read.cpp schema.cpp
                        staging.cpp url.cpp)
