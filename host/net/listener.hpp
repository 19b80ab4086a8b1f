#pragma once

#include "net/connection.hpp"
#include "net/place.hpp"

namespace molt::host::net {

/// In the owner's turn. Throws, with the cause.
Listener open_listener(Hub& hub, ServiceId owner, const Place& place, NetOptions options);

}  // namespace molt::host::net
