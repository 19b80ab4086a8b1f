#pragma once

#include "cluster/server_socket.hpp"
#include "config/cluster_settings.hpp"

namespace molt::host::cluster {

/// Reaches one of the NATS servers, and signs in. The files of keys and credentials are read as they are each time, so
/// that renewed ones are used. Thread-safe.
class Dialer {
 public:
  struct Dialed {
    std::unique_ptr<ServerSocket> socket;
    /// "host:port"
    std::string server;
    std::size_t max_payload = 0;
  };

  /// Throws if a file that the settings name is unusable.
  Dialer(ClusterSettings settings, const std::string& node_name);

  /// Tries each server once, in random order, and throws if none will have it.
  Dialed dial();

  [[nodiscard]] const ClusterSettings& settings() const noexcept { return settings_; }

 private:
  struct Server {
    explicit Server(std::string_view url);

    std::string host;
    std::string port = "4222";
    /// "user:password" or a token, if the URL has one.
    std::string login;
  };

  Dialed dial(const Server& server);
  [[nodiscard]] std::string connect_line(const Server& server, bool secure, const std::string& nonce) const;
  TlsContext tls();

  const ClusterSettings settings_;
  const std::string client_name_;
  const std::vector<Server> servers_;
  const bool requires_tls_;
  ClientTls contexts_;
};

/// The server's words, if the line is an -ERR.
std::optional<std::string> complaint_in(std::string_view line);

}  // namespace molt::host::cluster
