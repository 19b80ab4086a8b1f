molt_own_module(logger STANDARD SOURCES logger.cpp LIBRARIES spdlog::spdlog nlohmann_json::nlohmann_json)
