// The standard gate.
//
// Relayed frames are calls, so that the gate learns of each one that is lost, and of an agent that falls behind: a
// client with a window's worth of unanswered frames is paused.
#include <molt/net.hpp>
#include <molt/services/gate.hpp>
#include <set>
#include <unordered_map>

namespace {

using molt::ConnectionId;

struct Client {
  [[nodiscard]] bool is_relayed() const noexcept { return agent || !name.empty(); }
  [[nodiscard]] molt::Target target() const noexcept { return agent ? molt::Target(agent) : molt::Target(name); }

  std::string peer;
  std::string path;
  std::string subprotocol;
  /// Runs while the client waits to be forwarded.
  molt::TimerId deadline{};
  /// Whom its frames are relayed to, if they are: an address, or else a name.
  molt::Address agent;
  std::string name;
  std::uint32_t unanswered = 0;
  /// Why it closed, if it has, while frames are still unanswered.
  std::optional<std::string> closed;
};
MOLT_STRUCT(Client, peer, path, subprotocol, deadline, agent, name, unanswered, closed)

struct GateState {
  molt::Listener listener;
  std::unordered_map<ConnectionId, Client> clients;
  std::map<molt::Address, std::set<ConnectionId>> relayed;
};
MOLT_STRUCT(GateState, listener, clients, relayed)

struct GateDeadline {
  ConnectionId connection{};
};
MOLT_MESSAGE(GateDeadline, connection)

struct Gate : molt::NetService {
  static constexpr std::uint32_t window = 64;

  molt::GateConfig config;
  GateState state;

  void start() {
    if (config.net.framing == molt::Framing::manual) throw std::invalid_argument("a gate's framing cannot be manual");
    if (config.listen.starts_with("udp:")) throw std::invalid_argument("a gate cannot listen on UDP");
    state.listener = listen(config.listen, config.net);
    log("listening on {}", state.listener.address);
  }

  void reconfigure(const molt::GateConfig& before) {
    if (config.listen != before.listen || molt::Value::of(config.net) != molt::Value::of(before.net))
      throw std::invalid_argument("a gate's `listen` and `net` change only when it is restarted");
  }

  /// Clients that were handed over are their agents' from then on. The others end with the gate.
  void stop() {
    for (const auto& [connection, client] : state.clients) {
      if (!client.is_relayed() && client.deadline == molt::TimerId{}) continue;
      if (client.is_relayed()) static_cast<void>(send(client.target(), molt::NetClosed{connection, "owner_exited"}));
      static_cast<void>(send(watchdog(), molt::GateClosed{connection, "owner_exited"}));
    }
  }

  /// Also for a client that an agent hands back, to have it forwarded again.
  void on(const molt::NetOpened& opened) {
    pause(opened.connection);
    const auto [entry, is_new] =
        state.clients.try_emplace(opened.connection, Client{opened.peer, opened.path, opened.subprotocol});
    entry->second.deadline = after(config.forward_timeout, GateDeadline{opened.connection});
    if (!is_new) return;
    const molt::GateOpened news{opened.connection, opened.peer, opened.path, opened.subprotocol};
    if (const auto told = send(watchdog(), news); !told) {
      log(molt::Level::warn, "turned {} away: {}", opened.peer, told.error().what());
      state.clients.erase(entry);
      close(opened.connection);
    }
  }

  void on(const molt::HttpIncoming& request, molt::Reply<molt::HttpResponse> reply) {
    forward(std::move(reply), watchdog(), request);
  }

  void on(GateDeadline deadline) { on(molt::GateKick{deadline.connection, "not_forwarded"}); }

  void on(const molt::GateForward& forward) {
    const ConnectionId connection = forward.connection;
    Client* client = find(connection);
    if (client == nullptr || client->closed) throw molt::Error("closed", "the client has gone");
    if (!forward.agent && forward.name.empty()) throw molt::Error("no_service", "the agent is nobody");
    if (forward.agent && !forward.name.empty()) throw molt::Error("bad_message", "give an agent or a name, not both");
    const bool relay = forward.relay || forward.agent.raw().node != self().raw().node;
    if (!relay) {
      hand_over(connection, forward.agent).value();
    } else if (client->unanswered < window ? !unpause(connection) : !pause(connection)) {
      throw molt::Error("refused", "the client has been handed over, and is no longer the gate's to forward");
    }
    cancel(std::exchange(client->deadline, {}));
    stop_relaying(connection, *client);
    if (!relay) return;
    client->agent = forward.agent;
    client->name = forward.name;
    if (forward.agent) {
      std::set<ConnectionId>& clients = state.relayed[forward.agent];
      if (clients.empty()) watch(forward.agent);
      clients.insert(connection);
    }
    fork(announce(client->target(), {connection, state.listener.id, client->peer, client->path, client->subprotocol}));
  }

  molt::Task<> on(const molt::NetFrame& frame) {
    const ConnectionId connection = frame.connection;
    Client* client = find(connection);
    if (client == nullptr) co_return;
    if (++client->unanswered == window) pause(connection);
    const auto answer = co_await try_call(client->target(), frame);
    if (!answer) close(connection, fmt::format("error: {}", answer.error().what()));
    if ((client = find(connection)) == nullptr) co_return;
    if (client->unanswered-- == window) unpause(connection);
    if (client->unanswered == 0 && client->closed) co_await finish(connection, *client->closed);
  }

  molt::Task<> on(const molt::NetClosed& closed) {
    Client* client = find(closed.connection);
    if (client == nullptr) co_return;
    client->closed = closed.reason;
    if (client->unanswered == 0) co_await finish(closed.connection, closed.reason);
  }

  molt::Task<> on(const molt::NetReleased& released) { return finish(released.connection, released.reason); }

  void on(const molt::Exited& exited) {
    const auto found = state.relayed.find(exited.service);
    if (found == state.relayed.end()) return;
    for (const ConnectionId connection : found->second) close(connection, "owner_exited");
  }

  bool on(const molt::GateWrite& frame) {
    if (find(frame.connection) == nullptr) return false;
    return frame.text ? write_text(frame.connection, frame.data) : write(frame.connection, frame.data);
  }

  void on(const molt::GateKick& kick) {
    if (find(kick.connection) != nullptr) close(kick.connection, kick.reason);
  }

  molt::GateReport on(molt::GateStatus /*message*/) { return {state.listener.address, state.clients.size()}; }

 private:
  Client* find(ConnectionId connection) {
    const auto found = state.clients.find(connection);
    return found != state.clients.end() ? &found->second : nullptr;
  }

  [[nodiscard]] molt::Target watchdog() const {
    const auto address = molt::Address::parse(config.watchdog);
    return address ? molt::Target(*address) : molt::Target(config.watchdog);
  }

  /// A call, since an agent need not handle it, and a send would then be logged as a fault.
  molt::Task<> announce(molt::Target agent, molt::NetOpened opened) { co_await try_call(agent, opened); }

  void stop_relaying(ConnectionId connection, Client& client) {
    client.name.clear();
    const auto found = state.relayed.find(std::exchange(client.agent, {}));
    if (found == state.relayed.end()) return;
    found->second.erase(connection);
    if (!found->second.empty()) return;
    unwatch(found->first);
    state.relayed.erase(found);
  }

  /// A client that has only half-closed gets what its agent writes until that has handled NetClosed.
  molt::Task<> finish(ConnectionId connection, std::string reason) {
    Client* client = find(connection);
    if (client != nullptr && client->is_relayed()) {
      co_await try_call(client->target(), molt::NetClosed{connection, reason});
      close(connection);
      client = find(connection);
    }
    if (client == nullptr) co_return;
    cancel(client->deadline);
    stop_relaying(connection, *client);
    state.clients.erase(connection);
    static_cast<void>(send(watchdog(), molt::GateClosed{connection, std::move(reason)}));
  }
};

}  // namespace

MOLT_MODULE(gate, Gate, molt::NetOpened, molt::NetFrame, molt::NetClosed, molt::NetReleased, molt::GateForward,
            molt::GateWrite, molt::GateKick, molt::GateStatus, molt::Exited, molt::HttpIncoming, GateDeadline)
