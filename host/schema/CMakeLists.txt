molt_host_part(schema nlohmann_json::nlohmann_json)
