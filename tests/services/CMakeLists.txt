find_package(SQLite3 REQUIRED)
find_package(PostgreSQL REQUIRED)
molt_own_module(services_user FOLDER common SOURCES services_user.cpp)
molt_own_module(store_user FOLDER common SOURCES store_user.cpp)
molt_test_program(services_tests SQLite::SQLite3 PostgreSQL::PostgreSQL)
molt_test_isolated(services_tests "services_user channel datacenter tables" channel_test datacenter_test offload_test
                   tables_test)
