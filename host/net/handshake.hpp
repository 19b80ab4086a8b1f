#pragma once

#include "net/arrival.hpp"

namespace molt::host::net {

/// Takes an accepted socket through the PROXY header and TLS, as far as its listener asks, and then on to HTTP or to
/// its admission. The socket thread.
void begin_handshake(Reactor& reactor, TcpSocket socket, Arrival arrival);

}  // namespace molt::host::net
