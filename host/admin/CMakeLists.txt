molt_host_part(admin nlohmann_json::nlohmann_json OpenSSL::SSL)
