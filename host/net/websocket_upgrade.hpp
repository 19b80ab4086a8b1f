#pragma once

#include "net/arrival.hpp"

namespace molt::host::net {

/// Whether a listener lets this request open a WebSocket.
bool is_allowed_origin(const NetOptions& options, const HttpIncoming& request);

/// Chooses a subprotocol and answers the request. The client is then admitted, or with "molt.1" may resume a session
/// instead. The socket thread.
void upgrade_to_websocket(Reactor& reactor, std::unique_ptr<Stream> stream, const HttpIncoming& request,
                          Arrival arrival);

}  // namespace molt::host::net
