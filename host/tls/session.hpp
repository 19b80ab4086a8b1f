#pragma once

#include <boost/system/error_code.hpp>
#include <span>

#include "tls/context.hpp"

struct ssl_st;

namespace molt::host {

/// Has a client name this host to the server, and accept only a certificate for it. False if it is no host.
bool expect_host(ssl_st* session, std::string host);

/// TLS straight on a socket that does not block. Unlike Asio's stream, which keeps four buffers of 17 KiB, an idle one
/// has none. For one thread at a time; the socket must stay open while it is used.
class TlsSession {
 public:
  static constexpr std::size_t longest_record = 16'384;

  enum class Wait : std::uint8_t { no, to_read, to_write };

  /// How a step went. If it has to wait, take it again with the same bytes when the socket is ready.
  struct Step {
    std::size_t size = 0;
    Wait wait = Wait::no;
    /// Asio's `eof` after the peer's orderly end, and its `stream_truncated` after any other.
    boost::system::error_code error;
  };

  /// A server's.
  TlsSession(TlsContext context, int socket);
  /// A client's.
  TlsSession(TlsContext context, int socket, const std::string& host);

  Step handshake();
  Step read(std::span<char> room);
  Step write(std::string_view bytes);
  /// Tells the peer that no more is coming, and does not wait for its answer.
  Step shut_down();

  /// An error in words, with what was wrong with the peer's certificate if that was it.
  [[nodiscard]] std::string explain(boost::system::error_code error) const;

 private:
  template <class Call>
  Step take(Call call);

  TlsContext context_;
  std::unique_ptr<ssl_st, void (*)(ssl_st*)> ssl_;
  bool has_bad_host_ = false;
};

}  // namespace molt::host
