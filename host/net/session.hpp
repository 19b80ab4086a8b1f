// A transport that outlives its sockets: the server's side of molt.1.
//
// Protocol. Each side counts the data frames that it has taken, and keeps those that it has sent until the other's
// count covers them. A new socket begins with both counts, and each side sends again from there. A frame is counted
// when the connection takes it, and one that is still queued here is forgotten with its socket, so none is lost or
// comes twice.
//
// A client keeps within a window of unacknowledged frames. So the socket is still read while the connection is paused,
// and acks and pings get through. What the client has not acknowledged holds up written(), and so backs up in the
// connection's Outbox, which has the limit.
//
// The hello of a socket that the client has given up may come after that of its successor. Attempts are numbered, so
// that it cannot displace that one.
#pragma once

#include <deque>
#include <molt/net_messages.hpp>

#include "base/relaxed_atomic.hpp"
#include "net/session_socket.hpp"

namespace molt::host::net {

class Sessions;

/// For the socket thread.
class Session final : public Transport, private SessionSocket::Listener {
 public:
  /// What it needs of its listener.
  struct Rules {
    static Rules of(const NetOptions& options, const std::string& address) {
      return {address, options.resume, options.close_timeout, options.max_buffered, options.max_frame};
    }

    std::string address;
    std::chrono::milliseconds resume;
    std::chrono::milliseconds close_timeout;
    std::uint64_t max_buffered;
    std::uint32_t max_frame;
  };

  /// It says nothing on the socket before its first read.
  Session(asio::io_context& io, Sessions& sessions, Rules rules, std::shared_ptr<SessionSocket> socket);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() override;

  [[nodiscard]] const Rules& rules() const noexcept { return rules_; }
  [[nodiscard]] bool is_closing() const noexcept { return farewell_.has_value(); }
  /// Goes on with this socket, or else ends that and says why.
  std::string_view resume(const std::shared_ptr<SessionSocket>& socket, const session_frames::Resumption& hello);
  /// If it has no socket, it ends now.
  void stop_waiting();

  [[nodiscard]] Unit unit() const override { return Unit::messages; }
  void read(User user) override;
  void write(User user, const std::list<Outgoing>& frames) override;
  void shut_down(User user, std::string_view reason) override;
  void close() override;
  [[nodiscard]] bool is_detached() const override { return is_detached_.get(); }

 private:
  /// Frames, and their bytes.
  struct Amount {
    std::uint64_t frames = 0;
    std::uint64_t bytes = 0;
  };
  struct Incoming {
    std::string data;
    bool text;
  };

  void on_frame(session_frames::Kind kind, std::string_view body) override;
  void on_written() override { advance(); }
  void on_heard() override;
  void on_lost(const std::string& reason, bool is_final) override;

  void attach(std::shared_ptr<SessionSocket> socket);
  /// False for a count that the client cannot have reached, or has been past.
  bool acknowledge(std::uint64_t count);
  /// No socket is taken any more. The user hears of it after the frames that are queued.
  void end(std::string_view reason);

  /// For the user's calls, within which nothing may be reported.
  void advance_soon(const User& user);
  void advance();
  /// False if there is nothing to report.
  bool report_to(TransportUser& user);
  void send();
  [[nodiscard]] std::uint64_t total() const noexcept { return acknowledged_ + unacknowledged_.size(); }

  asio::io_context& io_;
  Sessions& sessions_;
  const Rules rules_;
  const session_frames::Token token_;
  std::weak_ptr<TransportUser> user_;
  /// Null while it is detached, and after its end.
  std::shared_ptr<SessionSocket> socket_;
  RelaxedAtomic<bool> is_detached_;
  std::uint32_t attempt_ = 0;
  Timer expiry_;

  std::list<Incoming> incoming_;
  std::uint64_t incoming_bytes_ = 0;
  std::uint64_t received_ = 0;
  /// What the user has taken since the last ack.
  Amount unreported_;

  std::deque<Outgoing> unacknowledged_;
  std::uint64_t unacknowledged_cost_ = 0;
  std::uint64_t acknowledged_ = 0;
  /// The count of frames that the client will have when this socket has written what it was given.
  std::uint64_t sent_ = 0;
  std::uint64_t cost_since_ping_ = 0;

  /// What the client is told once it has acknowledged everything.
  std::optional<std::string> farewell_;
  std::optional<std::string> ended_;
  bool owes_welcome_ = false;
  bool owes_ack_ = false;
  bool user_reads_ = false;
  bool user_writes_ = false;
  /// advance() is running, or has been posted.
  bool is_advancing_ = false;
  bool is_closed_ = false;
};

}  // namespace molt::host::net
