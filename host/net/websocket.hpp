#pragma once

#include <functional>

#include "net/transport.hpp"

namespace molt::host::net {

/// How a listener answers HTTP requests.
struct Site {
  /// Null if there is no page.
  std::shared_ptr<const std::string> page;
  std::vector<std::string> origins;
};

/// Whether a text frame may hold this.
bool is_utf8(std::string_view text);

class WebSocket : public Transport {
 public:
  /// Gets why no WebSocket came of it, or nothing. It must keep the transport alive.
  using OnHandshake = std::function<void(const std::string& failure)>;

  /// The one such reason that is no fault.
  static constexpr std::string_view page_served = "it asked for the page";

  static std::unique_ptr<WebSocket> make(std::unique_ptr<Stream> stream, std::size_t max_frame);

  /// Sets `path` to what the client asked for.
  virtual void accept(Site site, std::string& path, OnHandshake done) = 0;
  virtual void connect(const std::string& host, const std::string& path, OnHandshake done) = 0;
};

}  // namespace molt::host::net
