#pragma once

#include <map>

#include "net/session.hpp"

namespace molt::host::net {

/// A node's sessions, by token. They are the node's, and not a listener's, so that they outlast one that is opened
/// anew. For the socket thread.
class Sessions {
 public:
  static constexpr std::string_view subprotocol = "molt.1";
  /// How much longer than max_frame a client's WebSocket message may be.
  static constexpr std::size_t overhead = 1 + session_frames::resumption_size;

  /// Gets a new session; or null, with why the client has none or with nothing if it has resumed one.
  using OnGreeted = std::function<void(std::unique_ptr<Transport> session, const std::string& failure)>;

  /// Waits for the hello of a WebSocket that has agreed on the subprotocol.
  void greet(asio::io_context& io, std::unique_ptr<Transport> websocket, Session::Rules rules, Nanos deadline,
             OnGreeted done);

  /// From now on, a session ends with its socket.
  void stop_resuming();
  [[nodiscard]] bool is_resuming() const noexcept { return is_resuming_; }
  [[nodiscard]] std::size_t size() const noexcept { return by_digest_.size(); }

  /// Whether any still has to hear that its client has everything.
  [[nodiscard]] bool is_any_closing() const;

  session_frames::Token add(Session& session);
  void remove(const session_frames::Token& token);
  /// Null if no listener at this address has given it out, or its session has ended.
  [[nodiscard]] Session* find(const session_frames::Token& token, const std::string& address) const;

 private:
  /// By a hash, so that the time that a search takes says nothing about any token.
  std::map<session_frames::Token, Session*> by_digest_;
  bool is_resuming_ = true;
};

}  // namespace molt::host::net
