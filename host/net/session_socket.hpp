#pragma once

#include "net/timer.hpp"
#include "net/transport.hpp"
#include "wire/session_frames.hpp"

namespace molt::host::net {

/// One of the WebSockets that a session has in its life. Its operations keep it alive, so whoever has lost interest can
/// drop it at any time, and hears no more of it. For the socket thread.
class SessionSocket final : private TransportUser, public std::enable_shared_from_this<SessionSocket> {
 public:
  class Listener {
   public:
    virtual ~Listener() = default;

    virtual void on_frame(session_frames::Kind kind, std::string_view body) = 0;
    virtual void on_written() = 0;
    virtual void on_heard() = 0;
    /// It has been closed. `is_final` says that the client has left, or has broken the rules.
    virtual void on_lost(const std::string& reason, bool is_final) = 0;
  };

  SessionSocket(asio::io_context& io, std::unique_ptr<Transport> websocket)
      : websocket_(std::move(websocket)), close_timer_(io) {}

  void report_to(Listener& listener) noexcept { listener_ = &listener; }

  /// Unless it is reading already.
  void read();
  [[nodiscard]] bool is_writing() const noexcept { return !writing_.empty(); }
  void write(std::list<Outgoing> frames);

  /// These two end all reports. This one tells the client why it has no session, for at most that long.
  void dismiss(std::string_view reason, std::chrono::milliseconds patience);
  void drop();

 private:
  Transport::User user() { return {shared_from_this(), this}; }

  void received(std::string_view bytes, bool text, std::string_view sender) override;
  void written() override;
  void heard() override;
  void failed(const std::string& reason) override;
  /// A WebSocket reports none of these.
  void received_nothing() override {}
  void input_ended() override {}
  void was_shut_down() override {}

  const std::unique_ptr<Transport> websocket_;
  Listener* listener_ = nullptr;
  std::list<Outgoing> writing_;
  Timer close_timer_;
  bool is_reading_ = false;
};

}  // namespace molt::host::net
