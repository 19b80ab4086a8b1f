#include "net/stream.hpp"

#include <fmt/format.h>

#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/write.hpp>

namespace molt::host::net {

std::string address_text(const asio::ip::address& address, std::uint16_t port) {
  if (address.is_v6() && address.to_v6().is_v4_mapped())
    return address_text(asio::ip::make_address_v4(asio::ip::v4_mapped, address.to_v6()), port);
  return address.is_v6() ? fmt::format("[{}]:{}", address.to_string(), port)
                         : fmt::format("{}:{}", address.to_string(), port);
}

std::vector<asio::ip::address> resolve(asio::io_context& io, const std::string& host) {
  ErrorCode error;
  const asio::ip::address number = asio::ip::make_address(host, error);
  if (!error) return {number};
  std::vector<asio::ip::address> addresses;
  asio::ip::basic_resolver<asio::ip::tcp, Executor> resolver(io.get_executor());
  for (const auto& entry : resolver.resolve(host, "0", asio::ip::resolver_base::numeric_service, error))
    addresses.push_back(entry.endpoint().address());
  if (addresses.empty()) throw std::runtime_error(fmt::format("cannot resolve {}: {}", host, error.message()));
  return addresses;
}

struct Stream::Tls {
  Tls(TcpSocket& socket, TlsContext given) : context(std::move(given)), stream(socket, *context) {}

  TlsContext context;
  asio::ssl::stream<TcpSocket&> stream;
};

Stream::Stream(TcpSocket socket) : socket_(std::move(socket)) {}
Stream::~Stream() = default;

void Stream::tune() noexcept {
  ErrorCode gone;  // the first read finds that out too
  socket_.set_option(asio::ip::tcp::no_delay(true), gone);
  socket_.set_option(asio::socket_base::keep_alive(true), gone);
}

void Stream::accept_tls(const TlsContext& context, Done done) {
  tls_ = std::make_unique<Tls>(socket_, context);
  tls_->stream.async_handshake(asio::ssl::stream_base::server, std::move(done));
}

void Stream::connect_tls(const TlsContext& context, std::string host, Done done) {
  tls_ = std::make_unique<Tls>(socket_, context);
  SSL* ssl = tls_->stream.native_handle();
  const bool numeric = X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), host.c_str()) == 1;
  if (!numeric && (SSL_set1_host(ssl, host.c_str()) != 1 ||
                   SSL_ctrl(ssl, SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name, host.data()) != 1)) {
    close();  // the handshake fails, and does not go on unchecked
  }
  tls_->stream.async_handshake(asio::ssl::stream_base::client, std::move(done));
}

std::string Stream::explain(ErrorCode error) const {
  const bool rejected = tls_ && error.category() == asio::error::get_ssl_category() &&
                        ERR_GET_REASON(static_cast<unsigned>(error.value())) == SSL_R_CERTIFICATE_VERIFY_FAILED;
  if (!rejected) return error.message();
  return fmt::format("the peer's certificate is not accepted: {}",
                     X509_verify_cert_error_string(SSL_get_verify_result(tls_->stream.native_handle())));
}

bool Stream::is_end(ErrorCode error) {
  return error == asio::error::eof || error == asio::ssl::error::stream_truncated;
}

std::string Stream::reason_for(ErrorCode error) const {
  const bool gone = is_end(error) || error == asio::error::connection_reset || error == asio::error::broken_pipe;
  return gone ? "peer_closed" : "error: " + explain(error);
}

void Stream::read_some(asio::mutable_buffer buffer, Done done) {
  if (tls_) {
    tls_->stream.async_read_some(buffer, std::move(done));
  } else {
    socket_.async_read_some(buffer, std::move(done));
  }
}

void Stream::write_some(const Gathered& buffers, Done done) {
  if (tls_) {
    tls_->stream.async_write_some(buffers, std::move(done));
  } else {
    socket_.async_write_some(buffers, std::move(done));
  }
}

void Stream::write_all(std::vector<asio::const_buffer> buffers, Done done) {
  asio::async_write(*this, buffers, std::move(done));
}

void Stream::shut_down(Done done) {
  Done finish([this, done = std::move(done)](ErrorCode error, std::size_t /*size*/) {
    socket_.shutdown(asio::socket_base::shutdown_send, error);
    done(error);
  });
  if (!tls_) return asio::post(get_executor(), [finish = std::move(finish)] { finish({}); });
  // As if the peer had said its own, which it may never do.
  SSL* ssl = tls_->stream.native_handle();
  SSL_set_shutdown(ssl, SSL_get_shutdown(ssl) | SSL_RECEIVED_SHUTDOWN);
  tls_->stream.async_shutdown(std::move(finish));
}

void Stream::close() noexcept {
  ErrorCode ignored;
  socket_.close(ignored);
}

}  // namespace molt::host::net
