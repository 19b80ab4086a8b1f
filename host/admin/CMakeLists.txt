find_package(CLI11 REQUIRED GLOBAL)
molt_host_part(admin nlohmann_json::nlohmann_json OpenSSL::SSL CLI11::CLI11)
