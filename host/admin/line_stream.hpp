// The admin's transports: lines over a Unix socket, TCP or TLS. Everything here blocks, and throws when it fails.
#pragma once

#include <openssl/types.h>

#include <memory>
#include <optional>

#include "core/files.hpp"

namespace molt::host {

using TlsContext = std::shared_ptr<SSL_CTX>;

TlsContext tls_server(const std::string& certificate, const std::string& key);
/// It trusts the system's authorities, and those of SSL_CERT_FILE.
TlsContext tls_client();

/// Only its owner can connect. A stale socket file is replaced; a live one is an error.
Descriptor listen_unix(const std::filesystem::path& path);
Descriptor connect_unix(const std::filesystem::path& path);
/// "host:port", or a port alone for loopback.
Descriptor listen_tcp(const std::string& address, bool loopback_only);
Descriptor connect_tcp(const std::string& address);
/// "uid 1000", or the address.
std::string peer_of(const Descriptor& socket);

class LineStream {
 public:
  /// With `tls`, this is the client if `server_name` is given, and otherwise the server.
  explicit LineStream(int socket, const TlsContext& tls = nullptr, const std::string& server_name = {});

  /// Without its line ending. Nothing at the end of the stream.
  std::optional<std::string> read_line(std::size_t limit);
  /// False if the peer has gone.
  bool write_line(std::string line);

 private:
  std::shared_ptr<BIO> stream_;
  std::string buffered_;
};

/// The reason for OpenSSL's latest failure on this thread.
std::string tls_error();

}  // namespace molt::host
