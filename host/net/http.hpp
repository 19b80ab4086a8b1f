#pragma once

#include <functional>
#include <molt/net_messages.hpp>

#include "net/stream.hpp"

namespace molt::host::net {

/// A request as it goes on the wire. Throws bad_message if a part of it could pass for another.
std::string format_request(const HttpRequest& request, std::string_view host, std::string_view path);

/// Sends it, and reads the response. `done` must keep the stream alive.
void exchange(Stream& stream, std::string request, std::uint64_t max_response,
              std::function<void(Result<HttpResponse>)> done);

}  // namespace molt::host::net
