#include "net/stream.hpp"

#include <fmt/format.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>

#include <boost/asio/post.hpp>
#include <boost/asio/ssl/error.hpp>
#include <boost/asio/write.hpp>

namespace molt::host::net {
namespace {

std::uint64_t queued_in(int socket, unsigned long queue) noexcept {
  int bytes = 0;
  ioctl(socket, queue, &bytes);
  return static_cast<std::uint64_t>(bytes);
}

}  // namespace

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

Stream::Stream(TcpSocket socket) : socket_(std::move(socket)) {}
Stream::~Stream() = default;

void Stream::tune(std::chrono::milliseconds keepalive) noexcept {
  ErrorCode gone;  // the first read finds that out too
  socket_.set_option(asio::ip::tcp::no_delay(true), gone);
  socket_.set_option(asio::socket_base::keep_alive(true), gone);
  if (keepalive.count() == 0) return;
  const auto set = [&](int option, std::int64_t value) {
    const auto number = static_cast<int>(std::max<std::int64_t>(1, value));
    setsockopt(socket_.native_handle(), IPPROTO_TCP, option, &number, sizeof number);
  };
  set(TCP_KEEPIDLE, keepalive.count() / 2000);
  set(TCP_KEEPINTVL, keepalive.count() / 8000);
  // This ends the probing, and also the resending of what was written, during which no probe is sent.
  set(TCP_USER_TIMEOUT, keepalive.count());
}

std::uint64_t Stream::unacknowledged() noexcept { return queued_in(descriptor(), SIOCOUTQ); }
std::uint64_t Stream::unread() noexcept { return queued_in(descriptor(), SIOCINQ); }

template <class Step>
void Stream::run_tls(Step step, Done done) {
  asio::post(get_executor(), [this, step, done = std::move(done)]() mutable { continue_tls(step, std::move(done)); });
}

template <class Step>
void Stream::continue_tls(Step step, Done done) {
  if (!socket_.is_open()) return done(asio::error::operation_aborted);  // its descriptor may be another's by now
  const TlsSession::Step taken = step(*tls_);
  if (taken.wait == TlsSession::Wait::no) return done(taken.error, taken.size);
  socket_.async_wait(taken.wait == TlsSession::Wait::to_read ? TcpSocket::wait_read : TcpSocket::wait_write,
                     [this, step, done = std::move(done)](ErrorCode error) mutable {
                       if (error) return done(error);
                       continue_tls(step, std::move(done));
                     });
}

void Stream::accept_tls(const TlsContext& context, Done done) {
  tls_ = std::make_unique<TlsSession>(context, socket_.native_handle());
  run_tls(std::mem_fn(&TlsSession::handshake), std::move(done));
}

void Stream::connect_tls(const TlsContext& context, const std::string& host, Done done) {
  tls_ = std::make_unique<TlsSession>(context, socket_.native_handle(), host);
  run_tls(std::mem_fn(&TlsSession::handshake), std::move(done));
}

std::string Stream::explain(ErrorCode error) const { return tls_ ? tls_->explain(error) : error.message(); }

bool Stream::is_end(ErrorCode error) {
  return error == asio::error::eof || error == asio::ssl::error::stream_truncated;
}

std::string Stream::reason_for(ErrorCode error) const {
  const bool gone = is_end(error) || error == asio::error::connection_reset || error == asio::error::broken_pipe;
  return gone ? "peer_closed" : "error: " + explain(error);
}

void Stream::read_some(asio::mutable_buffer buffer, Done done) {
  if (!tls_ || buffer.size() == 0) return socket_.async_read_some(buffer, std::move(done));
  run_tls([buffer](TlsSession& tls) { return tls.read({static_cast<char*>(buffer.data()), buffer.size()}); },
          std::move(done));
}

void Stream::write_some(const Gathered& buffers, Done done) {
  if (!tls_ || asio::buffer_size(buffers) == 0) return socket_.async_write_some(buffers, std::move(done));
  const auto write_record = [buffers](TlsSession& tls) {
    std::array<char, TlsSession::longest_record>
        record;  // NOLINT(cppcoreguidelines-pro-type-member-init): filled below
    return tls.write({record.data(), asio::buffer_copy(asio::buffer(record), buffers)});
  };
  run_tls(write_record, std::move(done));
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
  run_tls(std::mem_fn(&TlsSession::shut_down), std::move(finish));
}

void Stream::close() noexcept {
  ErrorCode ignored;
  socket_.close(ignored);
  detached_ = Descriptor();
}

void Stream::detach() { detached_ = Descriptor(socket_.release()); }

void Stream::attach() {
  if (!detached_) return;
  ErrorCode error;
  socket_.assign(asio::ip::tcp::v4(), detached_.get(), error);  // Asio asks only whether the protocol is a stream
  if (!error) static_cast<void>(detached_.release());
}

}  // namespace molt::host::net
