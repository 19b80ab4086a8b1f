// Outgoing connections and HTTP requests. Each is begun in a service's turn, and answers its caller exactly once.
#pragma once

#include "net/reactor.hpp"

namespace molt::host::net {

/// These throw, and begin nothing, if what they are given cannot work.
void begin_connect(Network& network, const Caller& caller, std::string_view address, std::string_view options,
                   Nanos deadline);
void begin_fetch(Network& network, const Caller& caller, std::string_view request, Nanos deadline);

}  // namespace molt::host::net
