#pragma once

#include <functional>

#include "net/transport.hpp"
#include "wire/url.hpp"

namespace molt::host::net {

/// Whether a text frame may hold this.
bool is_utf8(std::string_view text);

/// From its first read on, it pings a silent peer, and fails as "unresponsive" if that stays silent.
class WebSocket : public Transport {
 public:
  /// Gets why no WebSocket came of it, or nothing. It must keep the transport alive, and what is passed by reference.
  using OnHandshake = std::function<void(const std::string& failure)>;

  static std::unique_ptr<WebSocket> make(std::unique_ptr<Stream> stream, std::size_t max_frame,
                                         std::chrono::milliseconds ping_interval);

  /// Answers a request for an upgrade.
  virtual void accept(const HttpIncoming& request, const std::string& subprotocol, OnHandshake done) = 0;
  /// Sets `chosen` to the server's choice of the offered subprotocols.
  virtual void connect(const Url& url, const std::vector<std::string>& offered, std::string& chosen,
                       OnHandshake done) = 0;
};

}  // namespace molt::host::net
