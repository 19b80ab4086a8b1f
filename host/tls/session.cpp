#include "tls/session.hpp"

#include <boost/asio/error.hpp>
#include <boost/asio/ssl/context.hpp>
#include <boost/asio/ssl/error.hpp>

namespace molt::host {

namespace asio = boost::asio;

bool expect_host(SSL* session, std::string host) {
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), host.c_str()) == 1) return true;  // a number has no SNI
  return SSL_set1_host(session, host.c_str()) == 1 &&
         SSL_ctrl(session, SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name, host.data()) == 1;
}

namespace {

/// To OpenSSL, input that ends without a close_notify is fatal, and nothing more can be written. But a client that has
/// only half-closed is still owed its replies. So the socket denies that it is at its end, and the read just fails.
long hide_end_of_input(BIO* /*socket*/, int operation, const char* /*data*/, std::size_t /*size*/, int command,
                       long /*argument*/, int result, std::size_t* /*processed*/) {
  return operation == (BIO_CB_CTRL | BIO_CB_RETURN) && command == BIO_CTRL_EOF ? 0 : result;
}

}  // namespace

TlsSession::TlsSession(TlsContext context, int socket)
    : context_(std::move(context)), ssl_(SSL_new(context_->native_handle()), SSL_free) {
  if (!ssl_ || SSL_set_fd(ssl_.get(), socket) != 1) throw std::bad_alloc();
  SSL_set_mode(ssl_.get(),
               SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER | SSL_MODE_RELEASE_BUFFERS);
  SSL_set_read_ahead(ssl_.get(), 1);  // otherwise a record takes two system calls
  BIO_set_callback_ex(SSL_get_rbio(ssl_.get()), hide_end_of_input);
  SSL_set_accept_state(ssl_.get());
}

TlsSession::TlsSession(TlsContext context, int socket, const std::string& host)
    : TlsSession(std::move(context), socket) {
  SSL_set_connect_state(ssl_.get());
  has_bad_host_ = !expect_host(ssl_.get(), host);
}

template <class Call>
TlsSession::Step TlsSession::take(Call call) {
  ERR_clear_error();
  errno = 0;
  std::size_t size = 0;
  const int result = call(size);
  const int cause = errno;
  switch (SSL_get_error(ssl_.get(), result)) {
    case SSL_ERROR_NONE: return {.size = size};
    case SSL_ERROR_WANT_READ: return {.wait = Wait::to_read};
    case SSL_ERROR_WANT_WRITE: return {.wait = Wait::to_write};
    case SSL_ERROR_ZERO_RETURN: return {.error = asio::error::eof};
    case SSL_ERROR_SYSCALL:
      if (cause != 0) return {.error = {cause, boost::system::system_category()}};
      return {.error = asio::ssl::error::stream_truncated};
    default: break;
  }
  const auto code = ERR_get_error();
  if (code == 0) return {.error = asio::ssl::error::stream_truncated};
  return {.error = {static_cast<int>(code), asio::error::get_ssl_category()}};
}

TlsSession::Step TlsSession::handshake() {
  if (has_bad_host_) return {.error = asio::error::host_not_found};
  return take([&](std::size_t& /*size*/) { return SSL_do_handshake(ssl_.get()); });
}

TlsSession::Step TlsSession::read(std::span<char> room) {
  return take([&](std::size_t& size) { return SSL_read_ex(ssl_.get(), room.data(), room.size(), &size); });
}

TlsSession::Step TlsSession::write(std::string_view bytes) {
  return take([&](std::size_t& size) { return SSL_write_ex(ssl_.get(), bytes.data(), bytes.size(), &size); });
}

TlsSession::Step TlsSession::shut_down() {
  SSL_set_shutdown(ssl_.get(), SSL_get_shutdown(ssl_.get()) | SSL_RECEIVED_SHUTDOWN);
  return take([&](std::size_t& /*size*/) { return SSL_shutdown(ssl_.get()); });
}

std::string TlsSession::explain(boost::system::error_code error) const {
  const bool rejected = error.category() == asio::error::get_ssl_category() &&
                        ERR_GET_REASON(static_cast<unsigned>(error.value())) == SSL_R_CERTIFICATE_VERIFY_FAILED;
  if (!rejected) return error.message();
  return std::string("the peer's certificate is not accepted: ") +
         X509_verify_cert_error_string(SSL_get_verify_result(ssl_.get()));
}

}  // namespace molt::host
