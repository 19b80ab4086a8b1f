#pragma once

#include "net/connection.hpp"
#include "net/websocket.hpp"

namespace molt::host::net {

/// What a listener has read from its files.
struct ListenerFiles {
  TlsContext tls;
  Site site;
};

/// Gets a client that is through its handshakes, or else why it is not.
using Admit = std::function<void(Connection::Parts client, const std::string& failure)>;

/// Takes an accepted socket through the PROXY header, TLS and WebSocket, as far as its listener asks. The socket
/// thread.
void begin_handshake(Reactor& reactor, TcpSocket socket, const std::shared_ptr<SocketConfig>& config,
                     ListenerFiles files, Admit admit);

}  // namespace molt::host::net
