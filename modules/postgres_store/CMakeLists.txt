find_package(PostgreSQL REQUIRED)
molt_own_module(postgres_store STANDARD LIBRARIES PostgreSQL::PostgreSQL
                SOURCES postgres_store.cpp binary.cpp connection.cpp database.cpp merged_write.cpp read.cpp schema.cpp
                        staging.cpp url.cpp)
