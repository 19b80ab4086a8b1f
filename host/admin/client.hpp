#pragma once

#include "admin/commands.hpp"
#include "admin/line_stream.hpp"

namespace molt::host {

/// The other end of the admin's protocol.
class AdminClient {
 public:
  /// A Unix socket's path; or tcp://HOST:PORT or tls://HOST:PORT, with the token in MOLT_TOKEN.
  explicit AdminClient(const std::string& endpoint);

  /// What Commands::respond returned at the node. Throws if the connection is lost.
  Json ask(const Words& words, const Progress& progress = {});

 private:
  Json exchange(std::string line, const Progress& progress);

  Descriptor socket_;
  std::optional<LineStream> stream_;
};

}  // namespace molt::host
