#include <molt/client_api.hpp>

#include "messages.hpp"

struct Web : molt::NetService {
  void start() { listen("http://127.0.0.1:8000", {.resume = std::chrono::seconds(30)}); }

  molt::Task<molt::HttpResponse> on(const molt::HttpIncoming& request) {
    const std::string name = molt::form_fields(request.query)["name"];
    if (request.path != "/greet" || name.empty()) co_return {404};
    co_return {200, {}, co_await visit(name) + "\n"};
  }

  // For the JavaScript client.
  molt::Task<> on(const molt::NetFrame& frame) { return molt::ClientApi<Greet>::dispatch(*this, frame); }
  molt::Task<std::string> on(molt::ConnectionId /*client*/, const Greet& greet) { return visit(greet.name); }

  molt::Task<std::string> visit(std::string name) { co_return co_await call(molt::entity("guest", name), Greet{name}); }
};
MOLT_MODULE(web, Web, molt::HttpIncoming, molt::NetFrame)
