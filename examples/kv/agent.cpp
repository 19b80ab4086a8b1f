// Serves one client.
#include "protocol.hpp"

struct Agent : molt::NetService {
  molt::Task<> on(const molt::NetFrame& frame) { return kv::Protocol::dispatch(*this, frame); }

  molt::Task<> on(molt::ConnectionId client, kv::Get get) { return ask_table(client, std::move(get)); }
  molt::Task<> on(molt::ConnectionId client, kv::Set set) { return ask_table(client, std::move(set)); }

  void on(const molt::NetClosed& /*closed*/) { exit(); }

  template <class Request>
  molt::Task<> ask_table(molt::ConnectionId client, Request request) {
    pause(client);  // one request at a time, however fast the client sends
    const molt::Result<kv::Answer> answer = co_await try_call("table", request);
    write(client, kv::Protocol::encode(answer ? *answer : kv::Answer{{}, std::string(answer.error().code())}));
    unpause(client);
  }
};
MOLT_MODULE(kv_agent, Agent, molt::NetFrame, molt::NetClosed)
