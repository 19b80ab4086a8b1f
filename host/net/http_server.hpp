#pragma once

#include "net/arrival.hpp"

namespace molt::host::net {

/// Answers the requests of an HTTP or a WebSocket listener's client, until it leaves or becomes a WebSocket. The socket
/// thread.
void serve_http(Reactor& reactor, Arrival arrival);

}  // namespace molt::host::net
