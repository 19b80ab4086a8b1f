#pragma once

#include <functional>
#include <memory>
#include <string>

namespace molt::host::net {

/// A small HTTP server that answers GET and HEAD with text. Unlike a listener, it has threads of its own and no owner,
/// so that health checks are answered with every worker stuck.
class TextServer {
 public:
  struct Page {
    unsigned status;
    std::string text;
  };
  /// Gets the path without its query. It may block, and runs on several threads at once.
  using Handler = std::function<Page(std::string_view path)>;

  /// The address is "host:port", or a port alone for loopback. Throws, with the cause, if it cannot listen.
  TextServer(const std::string& address, std::string content_type, Handler handler);
  TextServer(const TextServer&) = delete;
  TextServer& operator=(const TextServer&) = delete;
  ~TextServer();

 private:
  class Listener;

  std::unique_ptr<Listener> listener_;
};

}  // namespace molt::host::net
