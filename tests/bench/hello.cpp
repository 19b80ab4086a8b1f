// What the `http` workload serves.
#include <molt/net.hpp>

struct HelloConfig {
  std::string listen;
};
MOLT_STRUCT(HelloConfig, listen)

struct Hello : molt::NetService {
  HelloConfig config;

  void start() { listen(config.listen); }
  static molt::HttpResponse on(const molt::HttpIncoming& request) { return {200, {}, "hello " + request.path}; }
};
MOLT_MODULE(hello, Hello, molt::HttpIncoming)
