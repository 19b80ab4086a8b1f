molt_host_part(config nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus)
