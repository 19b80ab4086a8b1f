molt_host_part(net nlohmann_json::nlohmann_json OpenSSL::SSL)
# Beast costs more to compile than the rest together, so its users are a unit of their own.
set_target_properties(molt_net PROPERTIES UNITY_BUILD_MODE GROUP)
file(GLOB sources *.cpp)
set_source_files_properties(${sources} PROPERTIES UNITY_GROUP sockets)
set_source_files_properties(websocket.cpp http.cpp text_server.cpp PROPERTIES UNITY_GROUP beast)
