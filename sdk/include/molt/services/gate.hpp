// The standard `gate` module: it listens, tells a watchdog of each client, and forwards clients to agents.
#pragma once

#include <molt/net_messages.hpp>

namespace molt {

struct GateConfig {
  std::string listen = "127.0.0.1:7000";
  /// Who gets GateOpened, GateClosed and HttpIncoming: a name, or an address as Address::text() writes it.
  std::string watchdog = "watchdog";
  /// A client that is neither forwarded nor kicked in this time is closed.
  std::chrono::milliseconds forward_timeout{10'000};
  NetOptions net{.framing = Framing::u16be,
                 .max_frame = 65'535,
                 .max_buffered = 1U << 20U,
                 .max_clients = 4096,
                 .idle_timeout = std::chrono::minutes(5)};
};
MOLT_STRUCT(GateConfig, listen, watchdog, forward_timeout, net)

/// To the watchdog, from the gate. The client's frames wait until it is forwarded.
struct GateOpened {
  ConnectionId connection{};
  std::string peer;
  std::string path;
  std::string subprotocol = {};
};
MOLT_MESSAGE(GateOpened, connection, peer, path, subprotocol)

/// To the watchdog, once for each GateOpened.
struct GateClosed {
  ConnectionId connection{};
  std::string reason;
};
MOLT_MESSAGE(GateClosed, connection, reason)

/// Has the agent get the client's NetOpened, NetFrames and NetClosed. The client is closed when the agent ends.
/// An agent on the gate's node is handed the connection. For one on another node the gate keeps it, and relays.
struct GateForward {
  ConnectionId connection{};
  Address agent;
  /// Relay even to an agent on the gate's node.
  bool relay = false;
  /// In place of `agent`: relay each event to whoever has this name then, such as an entity on any node. The client is
  /// not closed when that service ends or moves.
  std::string name = {};
};
MOLT_MESSAGE(GateForward, connection, agent, relay, name)

/// Writes a frame to a client, from any node. The reply says whether the client was there to take it.
struct GateWrite {
  ConnectionId connection{};
  Bytes data;
  bool text = false;
  using Reply = bool;
};
MOLT_MESSAGE(GateWrite, connection, data, text)

/// Closes a client, forwarded or not, after flushing what was written to it.
struct GateKick {
  ConnectionId connection{};
  std::string reason = "kicked";
};
MOLT_MESSAGE(GateKick, connection, reason)

struct GateReport {
  /// Where it listens.
  std::string address;
  std::uint64_t clients = 0;
};
MOLT_STRUCT(GateReport, address, clients)

struct GateStatus {
  using Reply = GateReport;
};
MOLT_MESSAGE(GateStatus)

}  // namespace molt
