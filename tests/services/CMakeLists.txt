find_package(SQLite3 REQUIRED)
molt_own_module(services_user FOLDER common SOURCES services_user.cpp)
molt_test_program(services_tests SQLite::SQLite3)
