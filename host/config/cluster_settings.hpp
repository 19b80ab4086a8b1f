#pragma once

#include <algorithm>
#include <array>
#include <molt/value.hpp>

namespace molt::host {

/// The `[cluster]` table. docs/cluster.md explains its keys.
struct ClusterSettings {
  std::vector<std::string> servers{"nats://127.0.0.1:4222"};
  std::string name = "molt";
  bool remote_admin = false;
  std::chrono::nanoseconds node_timeout = std::chrono::seconds(5);
  std::chrono::nanoseconds name_lease = std::chrono::seconds(15);
  std::uint64_t buffer_bytes = 64U << 20U;
  std::uint32_t replicas = 1;
  std::string user;
  std::string password;
  std::string token;
  std::string credentials;
  bool tls = false;
  std::string ca;
  std::string certificate;
  std::string key;

  /// The keys that are paths.
  std::array<std::string*, 4> paths() { return {&credentials, &ca, &certificate, &key}; }

  /// Calls `require(holds, key, rule)` for each rule.
  template <class Require>
  void check(Require require) const {
    using namespace std::chrono_literals;
    const auto is_url = [](std::string_view url) {
      const std::size_t scheme = url.find("://");
      return !url.empty() && url.find_first_of(" \t\r\n") == std::string_view::npos &&
             (scheme == std::string_view::npos || url.starts_with("nats://") || url.starts_with("tls://"));
    };
    constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";
    require(!servers.empty() && std::ranges::all_of(servers, is_url), "servers",
            "list at least one server, each as nats://HOST:PORT or tls://HOST:PORT");
    require(!name.empty() && name.size() <= 64 && name.find_first_not_of(letters) == std::string::npos, "name",
            "use 1 to 64 letters, digits, '_' and '-'");
    require(node_timeout >= 100ms && node_timeout <= 10min, "node_timeout", "it must be from 100ms to 10 minutes");
    require(name_lease >= 1s && name_lease <= 1h, "name_lease", "it must be from 1s to 1h");
    require(buffer_bytes >= 1U << 16U && buffer_bytes <= std::uint64_t{1} << 36U, "buffer_bytes",
            "it must be from 64KiB to 64GiB");
    require(replicas >= 1 && replicas <= 5, "replicas", "it must be from 1 to 5");
    require(user.empty() == password.empty(), "password", "a user and a password go together");
    require(token.empty() || user.empty(), "token", "give a token or a user, not both");
    require(certificate.empty() == key.empty(), "key", "a client certificate and its key go together");
  }
};
MOLT_STRUCT(ClusterSettings, servers, name, remote_admin, node_timeout, name_lease, buffer_bytes, replicas, user,
            password, token, credentials, tls, ca, certificate, key)

}  // namespace molt::host
