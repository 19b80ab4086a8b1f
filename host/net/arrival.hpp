#pragma once

#include "net/connection.hpp"
#include "net/websocket.hpp"

namespace molt::host::net {

/// What a listener has read from its files.
struct Papers {
  TlsContext tls;
  Site site;
};

/// Gets a client that is through its handshakes, or else why it is not.
using Admit = std::function<void(Connection::Parts client, const std::string& failure)>;

/// Takes an accepted socket through the PROXY header, TLS and WebSocket, as far as its terms ask. The socket thread.
void greet(Hub& hub, TcpSocket socket, const std::shared_ptr<Terms>& terms, Papers papers, Admit admit);

}  // namespace molt::host::net
