// The header of the PROXY protocol, versions 1 and 2.
#pragma once

#include <optional>
#include <string>

namespace molt::host::net {

struct ProxyHeader {
  /// How many more bytes can be read without passing the header's end; 0 once it is whole.
  std::size_t missing = 0;
  /// The client's address. Empty if the balancer gives none, as for its own health checks.
  std::string peer;
};

/// Looks at what has been read of a header so far. Nothing, if that is no header.
std::optional<ProxyHeader> parse_proxy_header(std::string_view bytes);

}  // namespace molt::host::net
