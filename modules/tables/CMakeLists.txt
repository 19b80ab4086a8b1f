molt_own_module(tables STANDARD SOURCES tables.cpp folder.cpp LIBRARIES tomlplusplus::tomlplusplus)
target_include_directories(tables PRIVATE "${PROJECT_SOURCE_DIR}/host") # for config/toml.hpp and base/files.hpp alone
