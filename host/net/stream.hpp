#pragma once

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ip/udp.hpp>
#include <memory>
#include <vector>

#include "base/descriptors.hpp"
#include "tls/session.hpp"

namespace molt::host::net {

namespace asio = boost::asio;
using ErrorCode = boost::system::error_code;
using Executor = asio::io_context::executor_type;
using TcpSocket = asio::basic_stream_socket<asio::ip::tcp, Executor>;
using UdpSocket = asio::basic_datagram_socket<asio::ip::udp, Executor>;
using TcpAcceptor = asio::basic_socket_acceptor<asio::ip::tcp, Executor>;

/// "1.2.3.4:80" or "[::1]:80". An IPv4 peer of an IPv6 listener is written as IPv4.
std::string address_text(const asio::ip::address& address, std::uint16_t port);

/// A host's addresses, of which there is at least one; or throws. It blocks, unless the host is a number.
std::vector<asio::ip::address> resolve(asio::io_context& io, const std::string& host);

/// A completion handler without its type.
class Done {
 public:
  template <class Handler>
    requires(!std::same_as<Handler, Done>)
  Done(Handler handler) : target_(std::make_unique<Holder<Handler>>(std::move(handler))) {}

  void operator()(ErrorCode error, std::size_t size = 0) const { target_->call(error, size); }

 private:
  struct Target {
    virtual ~Target() = default;
    virtual void call(ErrorCode error, std::size_t size) = 0;
  };
  template <class Handler>
  struct Holder final : Target {
    explicit Holder(Handler&& given) : handler(std::move(given)) {}
    void call(ErrorCode error, std::size_t size) override { handler(error, size); }
    Handler handler;
  };

  std::unique_ptr<Target> target_;
};

/// A TCP socket, with or without TLS: the one stream type that Beast and Asio's algorithms are compiled for.
/// For the socket thread only, which is why handlers need no executor of their own.
class Stream {
 public:
  using executor_type = Executor;
  using Gathered = std::array<asio::const_buffer, 16>;

  explicit Stream(TcpSocket socket);
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream();

  TcpSocket& socket() noexcept { return socket_; }
  [[nodiscard]] bool secure() const noexcept { return tls_ != nullptr; }

  /// Once it is connected: small writes go at once, and a peer that has vanished is noticed after `keepalive`,
  /// or with 0 when the system does.
  void tune(std::chrono::milliseconds keepalive) noexcept;
  /// How much the kernel has been given that the peer's has not acknowledged.
  std::uint64_t unacknowledged() noexcept;
  /// How much has come that the kernel still has.
  std::uint64_t unread() noexcept;
  void accept_tls(const TlsContext& context, Done done);
  void connect_tls(const TlsContext& context, const std::string& host, Done done);
  /// An error in words, with what was wrong with the peer's certificate if that was it.
  [[nodiscard]] std::string explain(ErrorCode error) const;
  /// Whether an error of a read is just the end of the peer's bytes.
  static bool is_end(ErrorCode error);
  /// An error as the reason of a NetClosed.
  [[nodiscard]] std::string reason_for(ErrorCode error) const;

  /// With TLS, the buffer is filled just before `done` runs, so that streams can share one.
  void read_some(asio::mutable_buffer buffer, Done done);
  void write_some(const Gathered& buffers, Done done);
  void write_all(std::vector<asio::const_buffer> buffers, Done done);
  /// Tells the peer that no more is coming.
  void shut_down(Done done);
  void close() noexcept;

  /// Takes a plain socket on which nothing is under way out of Asio's epoll. Until attach(), it can only be closed.
  void detach();
  /// If this fails, so does the next operation.
  void attach();

  // Asio's AsyncStream.

  executor_type get_executor() noexcept { return socket_.get_executor(); }

  template <class Buffers, class Handler>
  void async_read_some(const Buffers& buffers, Handler handler) {
    asio::mutable_buffer first;
    const auto end = asio::buffer_sequence_end(buffers);
    for (auto each = asio::buffer_sequence_begin(buffers); each != end && first.size() == 0; ++each) first = *each;
    read_some(first, std::move(handler));
  }

  template <class Buffers, class Handler>
  void async_write_some(const Buffers& buffers, Handler handler) {
    Gathered some;
    std::size_t count = 0;
    const auto end = asio::buffer_sequence_end(buffers);
    for (auto each = asio::buffer_sequence_begin(buffers); each != end && count < some.size(); ++each)
      some[count++] = *each;
    write_some(some, std::move(handler));
  }

 private:
  /// Takes a step of TLS as often as it has to wait. `done` never runs within this call.
  template <class Step>
  void run_tls(Step step, Done done);
  template <class Step>
  void continue_tls(Step step, Done done);

  [[nodiscard]] int descriptor() noexcept { return detached_ ? detached_.get() : socket_.native_handle(); }

  TcpSocket socket_;
  Descriptor detached_;
  std::unique_ptr<TlsSession> tls_;
};

}  // namespace molt::host::net
