// What moves a connection's bytes. It knows nothing of services.
#pragma once

#include <list>
#include <span>

#include "net/stream.hpp"

namespace molt::host::net {

class Poller;

/// One frame on its way out. A broadcast's frames share their body.
struct Outgoing {
  std::string header;
  std::shared_ptr<const std::string> body;
  std::string_view trailer;
  bool text = false;
  /// How much of it went out before it was queued.
  std::size_t sent = 0;

  [[nodiscard]] std::size_t size() const noexcept { return header.size() + body->size() + trailer.size() - sent; }
};

/// Where a transport reports to, on the socket thread, and never from within the call that began the operation.
class TransportUser {
 public:
  virtual ~TransportUser() = default;

  /// A read has ended with these bytes; or with nothing, and should be begun again.
  virtual void received(std::string_view bytes, bool text, std::string_view sender) = 0;
  virtual void received_nothing() = 0;
  /// The peer sends no more, but may still read.
  virtual void input_ended() = 0;
  /// The peer is alive, though it has sent no data.
  virtual void heard() = 0;
  virtual void written() = 0;
  virtual void was_shut_down() = 0;
  /// Nothing more can pass, either way.
  virtual void failed(const std::string& reason) = 0;
};

/// For the socket thread, with one read and one write at a time. Each operation keeps its user, and so the
/// transport, alive.
class Transport {
 public:
  using User = std::shared_ptr<TransportUser>;
  enum class Unit : std::uint8_t { bytes, messages, datagrams };

  virtual ~Transport() = default;

  [[nodiscard]] virtual Unit unit() const = 0;
  virtual void read(User user) = 0;
  /// The frames stay as they are until it has reported.
  virtual void write(User user, const std::list<Outgoing>& frames) = 0;
  virtual void shut_down(User user, std::string_view reason) = 0;
  virtual void close() = 0;

  /// Any thread, but not during a write or close: sends what it can without blocking, and says how much that was.
  /// Nothing, if that takes the socket thread. A datagram goes whole or not at all.
  virtual std::size_t send_now(const std::array<std::string_view, 3>& /*parts*/) { return 0; }
  virtual bool send_datagram(std::string_view /*data*/, std::string_view /*peer*/) { return false; }
  /// -1 unless it is an open UDP socket.
  virtual int datagram_descriptor() { return -1; }
  /// Any thread: whether it is a session that has no socket just now.
  [[nodiscard]] virtual bool is_detached() const { return false; }
  /// Whether the peer has closed a WebSocket in a way that says it will not be back.
  [[nodiscard]] virtual bool has_peer_left() const { return false; }
  /// Of a plain stream: as Stream::unacknowledged.
  virtual std::uint64_t unacknowledged() { return 0; }
  /// Gives up a plain stream for another protocol to go on with. No operation may be under way.
  virtual std::unique_ptr<Stream> release_stream() { return nullptr; }
};

/// `scratch` is the socket thread's one read buffer.
std::unique_ptr<Transport> make_stream_transport(std::unique_ptr<Stream> stream, Poller& poller,
                                                 std::span<char> scratch);
std::unique_ptr<Transport> make_datagram_transport(UdpSocket socket, bool connected, std::span<char> scratch);

}  // namespace molt::host::net
