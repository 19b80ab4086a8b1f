// HTTP messages as they go on the wire. Nothing in a header can pass for another header, or for the body.
#pragma once

#include <molt/net_messages.hpp>

namespace molt::host::net {

/// Throws bad_message if a part of it could pass for another.
std::string format_request(const HttpRequest& request, std::string_view host, std::string_view path);

/// What a request has said about the form of its response.
struct ResponseForm {
  /// It was HEAD.
  bool omits_body = false;
  bool keeps_alive = false;
  /// It was HTTP/1.0, which closes unless it is told otherwise.
  bool is_old = false;
};

/// Throws as format_request does, and for a status that is not a final one. `still_to_come` is how much of the body
/// follows that in `response`.
std::string format_response(const HttpResponse& response, ResponseForm form, std::uint64_t still_to_come = 0);

/// A response whose body is its status in words, and then `cause`.
HttpResponse plain_response(int status, std::string_view cause = {});

/// For a call of HttpIncoming that has failed. Only what from_json() says of a body reaches the client.
HttpResponse response_for(const Error& error);

}  // namespace molt::host::net
