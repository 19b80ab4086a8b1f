#pragma once

#include "net/connection.hpp"
#include "wire/url.hpp"

namespace molt::host::net {

/// In the owner's turn, with the first socket thread. Throws, with the cause.
Listener open_listener(Reactor& reactor, Service& owner, const Url& url, NetOptions options);

}  // namespace molt::host::net
