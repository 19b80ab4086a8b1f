find_library(MOLT_NATS nats REQUIRED)
molt_host_part(cluster nlohmann_json::nlohmann_json OpenSSL::Crypto ${MOLT_NATS})
