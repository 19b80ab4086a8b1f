#pragma once

#include <molt/net_messages.hpp>

namespace molt::host::net {

/// An address or a URL, taken apart.
struct Url {
  std::string scheme;
  /// Without an IPv6 address's brackets.
  std::string host;
  std::uint16_t port = 0;
  /// With its query.
  std::string path;

  /// These throw bad_message, with the cause. An address is "[scheme://][host:]port[/path]".
  static Url of_address(std::string_view address);
  static Url of_listener(std::string_view address);
  static Url of_url(std::string_view url);

  [[nodiscard]] bool secure() const { return scheme == "tls" || scheme == "wss" || scheme == "https"; }
  [[nodiscard]] bool websocket() const { return scheme == "ws" || scheme == "wss"; }
  [[nodiscard]] bool http() const { return scheme == "http" || scheme == "https"; }
  [[nodiscard]] bool udp() const { return scheme == "udp"; }
  /// "host:port", or the host alone if the port is the scheme's usual one.
  [[nodiscard]] std::string authority() const;
};

/// Whether HTTP allows this as a method, or as the name of a header or of a subprotocol.
bool is_token(std::string_view word);

/// Decodes NetOptions, which may be empty. Throws bad_message for ones that cannot work there.
NetOptions options_for(const Url& url, std::string_view encoded);

}  // namespace molt::host::net
