// Gives each of the gate's clients an agent.
#include <molt/molt.hpp>
#include <molt/services/gate.hpp>

struct Watchdog : molt::Service {
  molt::Task<> on(const molt::GateOpened& client) {
    const molt::Address agent = co_await launch("kv_agent");
    const auto forwarded = co_await try_call(sender(), molt::GateForward{client.connection, agent});
    if (!forwarded) stop_service(agent);
    log("client {} is {}", client.connection, client.peer);
  }

  void on(const molt::GateClosed& client) { log("client {} has left: {}", client.connection, client.reason); }
};
MOLT_MODULE(kv_watchdog, Watchdog, molt::GateOpened, molt::GateClosed)
