molt_own_module(logger STANDARD SOURCES logger.cpp log_file.cpp LIBRARIES nlohmann_json::nlohmann_json)
target_include_directories(logger PRIVATE "${PROJECT_SOURCE_DIR}/host") # for base/files.hpp alone
