find_library(MOLT_SODIUM sodium REQUIRED)
molt_host_part(net nlohmann_json::nlohmann_json OpenSSL::SSL ${MOLT_SODIUM})
# Beast costs more to compile than the rest together, so its users are a unit of their own.
set_target_properties(molt_net PROPERTIES UNITY_BUILD_MODE GROUP)
file(GLOB sources *.cpp)
set_source_files_properties(${sources} PROPERTIES UNITY_GROUP sockets)
set_source_files_properties(websocket.cpp http_client.cpp http_format.cpp http_server.cpp request_parser.cpp
                            text_server.cpp websocket_upgrade.cpp PROPERTIES UNITY_GROUP beast)
