// One connection, from the end of its handshakes on; or a UDP socket.
//
// Services meet it in its Inbox and its Outbox, which have their own locks (connection.cpp). The rest belongs to the
// socket thread, where every occurrence notes what has changed and then calls advance() (connection_io.cpp).
//
// The two directions end apart. When input ends, NetClosed is queued behind the last frame, and the owner may still
// write. Closing begins when a service asks, or once the owner has handled NetClosed: it flushes, says goodbye, and
// drops input until the peer hangs up, since closing a socket with unread input resets it and destroys the reply.
// The id stays known until the socket is shut and the owner has heard.
#pragma once

#include "net/inbox.hpp"
#include "net/outbox.hpp"

namespace molt::host::net {

/// What the connections of one listener have in common.
struct Terms {
  NetOptions options;
  std::string scheme;
  std::string local;
  /// The next three are 0 for an outgoing connection.
  SocketId listener = 0;
  ServiceId listener_owner = 0;
  std::atomic<std::uint64_t> clients{0};
};

/// Counts as one of a listener's clients while it lives.
class Seat {
 public:
  Seat() = default;
  explicit Seat(const std::shared_ptr<Terms>& terms) : terms_(terms) { ++terms_->clients; }
  Seat(Seat&&) noexcept = default;
  Seat& operator=(Seat&& other) noexcept {
    terms_.swap(other.terms_);
    return *this;
  }
  ~Seat() {
    if (terms_) --terms_->clients;
  }

 private:
  std::shared_ptr<Terms> terms_;
};

class Connection final : public Socket, private TransportUser, public std::enable_shared_from_this<Connection> {
 public:
  struct Parts {
    std::shared_ptr<const Terms> terms;
    std::unique_ptr<Transport> transport;
    std::string peer;
    std::string path;
    Seat seat;
  };

  Connection(Hub& hub, SocketId id, ServiceId owner, Parts parts);

  /// The socket thread. The owner hears of it by the reply to its `connect`, or by NetOpened if it has a listener.
  void start(const Caller& connect = {});

  // Any thread

  bool write(Parcel& parcel);
  void close(std::string_view reason) override;
  void owner_ended(ServiceId owner) override;
  [[nodiscard]] Report report() const override;
  Connection* connection() noexcept override { return this; }

  // A service's turn

  void deliver(Context& service, const Envelope& bell);
  bool set_paused(ServiceId owner, bool paused) { return inbox_.set_paused(owner, paused); }
  molt_status hand_over(ServiceId owner, ServiceId to);
  void read(const Caller& caller, std::uint64_t size, Nanos deadline);

 private:
  static constexpr Nanos never = INT64_MAX;

  struct Read {
    Caller caller;
    std::uint64_t size;
    Nanos deadline;
  };
  enum class Output : std::uint8_t { open, flushing, saying_goodbye, ended, shut };

  [[nodiscard]] const NetOptions& options() const noexcept { return terms_->options; }
  [[nodiscard]] bool is_udp_listener() const noexcept { return peer_.empty(); }
  [[nodiscard]] NetOpened opened() const;
  /// Runs `change` on the socket thread, and then advance().
  void later_do(std::function<void()> change);
  void release(ServiceId owner, const std::string& reason, bool close_now);

  // The socket thread

  void received(std::string_view bytes, bool text, std::string_view sender) override;
  void received_nothing() override;
  void input_ended() override;
  void heard() override { last_heard_ = time_now(); }
  void written() override;
  void said_goodbye() override;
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
  void look_for_replies(Nanos now);

  Hub& hub_;
  const std::shared_ptr<const Terms> terms_;
  const std::unique_ptr<Transport> transport_;
  const std::string peer_;
  const std::string path_;
  Inbox inbox_;
  Outbox outbox_;
  Published<std::uint64_t> received_;
  Published<std::uint64_t> uncut_;

  Seat seat_;
  Framer framer_;
  std::list<Read> reads_;
  Timer timer_;
  Nanos timer_due_ = never;
  Nanos last_heard_ = time_now();
  /// When the frames so far would have been through, had they come at max_rate.
  Nanos rate_clock_ = 0;
  /// The end of the wait for a reply to a peer that has half-closed, and then of the close.
  Nanos linger_until_ = never;
  Nanos close_by_ = never;
  /// Why the peer sends no more, if it does not; or what the goodbye says.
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
