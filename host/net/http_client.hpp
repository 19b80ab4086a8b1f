#pragma once

#include <functional>
#include <molt/net_messages.hpp>

#include "net/stream.hpp"

namespace molt::host::net {

/// Sends a request, and reads the response. `done` must keep the stream alive.
void exchange(Stream& stream, std::string request, std::uint64_t max_response,
              std::function<void(Result<HttpResponse>)> done);

}  // namespace molt::host::net
