#pragma once

#include "admin/commands.hpp"

namespace molt::host {

/// The other end of the admin's protocol. It blocks.
class AdminClient {
 public:
  /// A Unix socket's path; or tcp://HOST:PORT or tls://HOST:PORT, with the token in MOLT_TOKEN.
  explicit AdminClient(const std::string& endpoint);
  AdminClient(const AdminClient&) = delete;
  AdminClient& operator=(const AdminClient&) = delete;
  ~AdminClient();

  /// What Commands::respond returned at the node. Throws if the connection is lost.
  Json ask(const Words& words, const Progress& progress = {});

 private:
  struct Connection;

  Json exchange(const std::string& line, const Progress& progress);

  std::unique_ptr<Connection> connection_;
};

}  // namespace molt::host
