molt_host_part(cluster nlohmann_json::nlohmann_json OpenSSL::Crypto)
