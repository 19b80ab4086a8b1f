// The admin's transports: a Unix socket, TCP or TLS. Only this folder's sources include it. Whatever fails throws.
#pragma once

#include <boost/asio/basic_socket_acceptor.hpp>
#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <filesystem>
#include <optional>

#include "tls/context.hpp"

namespace molt::host {
class Log;
}

namespace molt::host::admin {

namespace asio = boost::asio;
using ErrorCode = boost::system::error_code;
using Protocol = asio::generic::stream_protocol;
using Socket = asio::basic_stream_socket<Protocol, asio::io_context::executor_type>;
using Acceptor = asio::basic_socket_acceptor<Protocol, asio::io_context::executor_type>;

/// Only its owner can connect. A stale socket file is replaced; a live one is an error.
Acceptor listen_unix(asio::io_context& io, const std::filesystem::path& path);
Socket connect_unix(asio::io_context& io, const std::filesystem::path& path);

/// An address is "host:port", or a port alone for loopback.
Acceptor listen_tcp(asio::io_context& io, const std::string& address, bool loopback_only);
Socket connect_tcp(asio::io_context& io, const std::string& address);
std::string host_of(const std::string& address);

/// "uid 1000", or the peer's address.
std::string describe_peer(Socket& socket);

/// A listener's certificate, which is read again when its files have changed.
class ServerTls {
 public:
  explicit ServerTls(TlsFiles files);

  /// If the new files are unusable, it logs that and keeps the old.
  const TlsContext& current(Log& log);

 private:
  TlsFiles files_;
  std::string stamp_;
  TlsContext context_;
};

/// A socket, with or without TLS, and what has been read from it.
struct LineStream {
  explicit LineStream(Socket connected) : socket(std::move(connected)) {}

  /// Calls `use` with the stream to read and write.
  template <class Use>
  auto visit(Use use) {
    return tls ? use(*tls) : use(socket);
  }

  /// Removes that much from the input, and returns it without its line ending.
  std::string take_line(std::size_t size);

  Socket socket;
  std::optional<asio::ssl::stream<Socket&>> tls;
  std::string input;
};

}  // namespace molt::host::admin
