// The transports of TCP, TLS and UDP.
//
// A socket waits until it is readable and then reads into the thread's one buffer, so an idle one has none.
#include "net/transport.hpp"

#include <sys/socket.h>

#include <boost/asio/post.hpp>

#include "net/poller.hpp"
#include "wire/url.hpp"

namespace molt::host::net {
namespace {

class StreamTransport final : public Transport, private Poller::Reader {
 public:
  StreamTransport(std::unique_ptr<Stream> stream, Poller& poller, std::span<char> scratch)
      : stream_(std::move(stream)),
        poller_(poller),
        scratch_(scratch),
        descriptor_(stream_->socket().native_handle()) {}

  [[nodiscard]] Unit unit() const override { return Unit::bytes; }

  void read(User user) override {
    if (stream_->secure() && !leaving_) return read_tls(std::move(user));
    if (!is_polled_ && ++reads_ >= reads_until_polled) begin_polling();
    if (is_polled_) return poller_.wait(descriptor_, *this, std::move(user));
    stream_->socket().async_wait(asio::socket_base::wait_read, [this, user = std::move(user)](ErrorCode error) {
      if (error || !stream_->socket().is_open()) return user->failed(stream_->reason_for(error));
      receive(user);
    });
  }

  void write(User user, const std::list<Outgoing>& frames) override {
    std::vector<asio::const_buffer> buffers;
    for (const Outgoing& frame : frames) {
      std::size_t skip = frame.sent;
      for (const std::string_view part : {std::string_view(frame.header), {*frame.body}, frame.trailer}) {
        if (part.size() > skip) buffers.emplace_back(part.data() + skip, part.size() - skip);
        skip -= std::min(skip, part.size());
      }
    }
    is_writing_ = true;
    stream_->attach();
    stream_->write_all(std::move(buffers), [this, user = std::move(user)](ErrorCode error, std::size_t /*size*/) {
      is_writing_ = false;
      if (error) {
        user->failed(stream_->reason_for(error));
      } else {
        user->written();
      }
    });
  }

  void shut_down(User user, std::string_view /*reason*/) override {
    leaving_ = true;
    stream_->attach();
    stream_->shut_down([user = std::move(user)](ErrorCode /*error*/, std::size_t /*size*/) { user->was_shut_down(); });
  }

  void close() override {
    leaving_ = true;
    if (User user = end_polling()) {
      asio::post(stream_->get_executor(),
                 [this, user = std::move(user)] { user->failed(stream_->reason_for(asio::error::operation_aborted)); });
    }
    stream_->close();
  }
  std::uint64_t unacknowledged() override { return stream_->unacknowledged(); }

  std::unique_ptr<Stream> release_stream() override {
    end_polling();
    stream_->attach();
    return std::move(stream_);
  }

  std::size_t send_now(const std::array<std::string_view, 3>& parts) override {
    if (stream_->secure()) return 0;
    std::array<iovec, 3> vectors{};
    msghdr message{.msg_iov = vectors.data()};
    for (const std::string_view part : parts) {
      if (!part.empty()) vectors.at(message.msg_iovlen++) = {const_cast<char*>(part.data()), part.size()};
    }
    constexpr int flags = MSG_DONTWAIT | MSG_NOSIGNAL;
    const ssize_t size = message.msg_iovlen == 1 ? send(descriptor_, vectors[0].iov_base, vectors[0].iov_len, flags)
                                                 : sendmsg(descriptor_, &message, flags);
    return size < 0 ? 0 : static_cast<std::size_t>(size);  // the socket thread meets any error again
  }

 private:
  /// Moving a socket to the poller takes a few system calls, which a brief connection would not win back.
  static constexpr std::uint32_t reads_until_polled = 4;

  void begin_polling() {
    is_polled_ = !is_writing_ && !leaving_ && poller_.add(descriptor_);
    if (is_polled_) stream_->detach();
  }
  User end_polling() { return std::exchange(is_polled_, false) ? poller_.remove(descriptor_) : nullptr; }

  void receive(const User& user) override {
    const ssize_t size = recv(descriptor_, scratch_.data(), scratch_.size(), MSG_DONTWAIT);
    const int error = size < 0 ? errno : 0;
    if (is_polled_ && size < std::ssize(scratch_)) poller_.note_drained(descriptor_, error == EAGAIN);
    if (size > 0) return user->received({scratch_.data(), static_cast<std::size_t>(size)}, false, {});
    if (size == 0) return user->input_ended();
    if (error == EAGAIN || error == EINTR) return user->received_nothing();
    user->failed(stream_->reason_for({error, boost::system::system_category()}));
  }

  void read_tls(User user) {
    stream_->read_some(asio::buffer(scratch_.data(), scratch_.size()),
                       [this, user = std::move(user)](ErrorCode error, std::size_t size) {
                         if (!error) return user->received({scratch_.data(), size}, false, {});
                         if (leaving_) return user->received_nothing();
                         if (Stream::is_end(error)) {
                           user->input_ended();
                         } else {
                           user->failed(stream_->reason_for(error));
                         }
                       });
  }

  std::unique_ptr<Stream> stream_;
  Poller& poller_;
  std::span<char> scratch_;
  int descriptor_;
  std::uint32_t reads_ = 0;
  bool is_polled_ = false;
  bool is_writing_ = false;
  /// After shut_down(), input is only read to be dropped, so it need not be decrypted.
  bool leaving_ = false;
};

class DatagramTransport final : public Transport {
 public:
  DatagramTransport(UdpSocket socket, bool connected, std::span<char> scratch)
      : socket_(std::move(socket)),
        scratch_(scratch),
        descriptor_(socket_.native_handle()),
        is_v6_(socket_.local_endpoint().address().is_v6()),
        connected_(connected) {
    socket_.non_blocking(true);
  }

  [[nodiscard]] Unit unit() const override { return Unit::datagrams; }

  void read(User user) override {
    socket_.async_wait(asio::socket_base::wait_read, [this, user = std::move(user)](ErrorCode error) {
      asio::ip::udp::endpoint from;
      const std::size_t size =
          error ? 0 : socket_.receive_from(asio::buffer(scratch_.data(), scratch_.size()), from, 0, error);
      if (error == asio::error::would_block) return user->received_nothing();
      if (error) return user->failed("error: " + error.message());
      user->received({scratch_.data(), size}, false, connected_ ? "" : address_text(from.address(), from.port()));
    });
  }

  void write(User /*user*/, const std::list<Outgoing>& /*frames*/) override {
    throw std::logic_error("datagrams are never queued");
  }

  void shut_down(User user, std::string_view /*reason*/) override {
    asio::post(socket_.get_executor(), [user = std::move(user)] { user->failed("closed"); });
  }

  void close() override {
    ErrorCode ignored;
    socket_.close(ignored);
  }

  int datagram_descriptor() override { return socket_.native_handle(); }

  bool send_datagram(std::string_view data, std::string_view peer) override try {
    if (connected_) return peer.empty() && send(descriptor_, data.data(), data.size(), MSG_DONTWAIT) >= 0;
    const Url url = Url::of_address(peer);
    asio::ip::address address = asio::ip::make_address(url.host);
    if (is_v6_ && address.is_v4()) address = asio::ip::make_address_v6(asio::ip::v4_mapped, address.to_v4());
    const asio::ip::udp::endpoint to(address, url.port);
    return sendto(descriptor_, data.data(), data.size(), MSG_DONTWAIT, to.data(), static_cast<socklen_t>(to.size())) >=
           0;
  } catch (const std::runtime_error& /*not_an_address*/) {
    return false;
  }

 private:
  UdpSocket socket_;
  std::span<char> scratch_;
  int descriptor_;
  bool is_v6_;
  bool connected_;
};

}  // namespace

std::unique_ptr<Transport> make_stream_transport(std::unique_ptr<Stream> stream, Poller& poller,
                                                 std::span<char> scratch) {
  return std::make_unique<StreamTransport>(std::move(stream), poller, scratch);
}

std::unique_ptr<Transport> make_datagram_transport(UdpSocket socket, bool connected, std::span<char> scratch) {
  return std::make_unique<DatagramTransport>(std::move(socket), connected, scratch);
}

}  // namespace molt::host::net
