find_package(SQLite3 REQUIRED)
molt_own_module(store STANDARD SOURCES store.cpp database.cpp file_guard.cpp sqlite.cpp LIBRARIES SQLite::SQLite3)
