// One connection, from the end of its handshakes on; or a UDP socket.
//
// Services meet it in its Inbox and its Outbox, which have their own locks. The rest belongs to the socket thread,
// where each callback notes what has changed and then calls advance().
//
// The two directions end apart. When input ends, NetClosed is queued behind the last frame, and the owner may still
// write. Closing begins when a service asks, or once the owner has handled NetClosed: it flushes, shuts down its side,
// and drops input until the peer hangs up, since closing a socket with unread input resets it and destroys the reply.
// The id stays known until the socket is shut and the owner has heard.
#pragma once

#include "net/inbox.hpp"
#include "net/outbox.hpp"
#include "net/rate_limit.hpp"

namespace molt::host::net {

/// What the connections of one listener have in common.
struct SocketConfig {
  [[nodiscard]] bool is_http() const { return scheme.starts_with("http"); }

  NetOptions options;
  std::string scheme;
  std::string local;
  /// The next three are 0 for an outgoing connection.
  SocketId listener = 0;
  ServiceId listener_owner = 0;
  std::atomic<std::uint64_t> clients{0};
};

/// Counts as one of a listener's clients while it lives.
class ClientSlot {
 public:
  ClientSlot() = default;
  explicit ClientSlot(const std::shared_ptr<SocketConfig>& config) : config_(config) { ++config_->clients; }
  ClientSlot(ClientSlot&&) noexcept = default;
  ClientSlot& operator=(ClientSlot&& other) noexcept {
    config_.swap(other.config_);
    return *this;
  }
  ~ClientSlot() {
    if (config_) --config_->clients;
  }

 private:
  std::shared_ptr<SocketConfig> config_;
};

class Connection final : public Socket, private TransportUser, public std::enable_shared_from_this<Connection> {
 public:
  struct Parts {
    std::shared_ptr<const SocketConfig> config;
    std::unique_ptr<Transport> transport;
    std::string peer;
    std::string path;
    std::string subprotocol;
    ClientSlot slot;
    /// It was let in past max_clients, and so may do nothing but resume a session.
    bool is_surplus = false;
  };

  Connection(Reactor& reactor, SocketId id, ServiceId owner, Parts parts);

  /// The socket thread. The owner hears of it by the reply to its `connect`, and by NetOpened if it has a listener or
  /// has offered subprotocols.
  void start(const Caller& connect = {});

  int bound_descriptor() override { return transport_->datagram_descriptor(); }

  // Any thread

  bool write(SharedFrame& frame);
  [[nodiscard]] bool would_take(SharedFrame& frame) const { return outbox_.would_take(frame); }
  void close(std::string_view reason) override;
  void owner_ended(ServiceId owner) override;
  [[nodiscard]] Report report() const override;
  Connection* connection() noexcept override { return this; }

  // A service's turn

  void deliver(Service& service, const Envelope& notification);
  [[nodiscard]] bool is_open_for(ServiceId owner) const { return inbox_.is_open_for(owner); }
  void set_paused(ServiceId owner, bool paused) { inbox_.set_paused(owner, paused); }
  molt_status hand_over(ServiceId owner, ServiceId to);
  void read(const Caller& caller, std::uint64_t size, Nanos deadline);

 private:
  struct Read {
    Caller caller;
    std::uint64_t size;
    Nanos deadline;
  };
  enum class Output : std::uint8_t { open, flushing, shutting_down, ended, shut };

  [[nodiscard]] const NetOptions& options() const noexcept { return config_->options; }
  [[nodiscard]] bool is_udp_listener() const noexcept { return peer_.empty(); }
  [[nodiscard]] NetOpened opened() const;
  /// Runs `change` on the socket thread, and then advance().
  void post(std::function<void()> change);
  /// The owner has handled NetClosed.
  void release_after_close(const Service& owner, const std::string& reason);
  void release(ServiceId owner, const std::string& reason, bool close_now);

  // The socket thread

  void received(std::string_view bytes, bool text, std::string_view sender) override;
  void received_nothing() override;
  void input_ended() override;
  void heard() override { last_heard_ = time_now(); }
  void written() override;
  void was_shut_down() override;
  void failed(const std::string& reason) override;

  Transport::User user() { return {shared_from_this(), this}; }
  void advance();
  [[nodiscard]] bool may_emit();
  void emit(Inbox::Event event);
  /// These two say whether more bytes are needed.
  bool cut_frames();
  bool serve_reads();
  void end_input(std::string_view reason);
  void begin_closing(std::string_view reason);
  void shut();
  void wake_at(Nanos time);
  void check_deadlines();
  void poll_for_replies(Nanos now);

  Reactor& reactor_;
  const std::shared_ptr<const SocketConfig> config_;
  const std::unique_ptr<Transport> transport_;
  const std::string peer_;
  const std::string path_;
  const std::string subprotocol_;
  Inbox inbox_;
  Outbox outbox_;
  RelaxedAtomic<std::uint64_t> received_;
  RelaxedAtomic<std::uint64_t> uncut_;

  ClientSlot slot_;
  Framer framer_;
  std::list<Read> reads_;
  EarliestTimer timer_;
  Nanos last_heard_ = time_now();
  RateLimit rate_;
  /// Until when a peer that has half-closed may still get a reply.
  Nanos linger_until_ = never;
  /// When a close that has not finished is cut short.
  Nanos close_by_ = never;
  /// Why the peer sends no more, if it does not; or what it is told at the close.
  std::string reason_;
  Inbox::Flow flow_ = Inbox::Flow::go_on;
  Output output_ = Output::open;
  bool reading_ = false;
  bool writing_ = false;
  bool peer_done_ = false;
  /// No more frames are cut.
  bool input_ended_ = false;
  /// The owner has had NetClosed, or has ended.
  bool released_ = false;
};

}  // namespace molt::host::net
