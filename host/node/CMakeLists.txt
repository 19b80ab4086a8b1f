find_library(MOLT_PROMETHEUS prometheus-cpp-core REQUIRED)
molt_host_part(node nlohmann_json::nlohmann_json ${MOLT_PROMETHEUS})
