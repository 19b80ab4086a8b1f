#include "net/session_socket.hpp"

namespace molt::host::net {

void SessionSocket::read() {
  if (!std::exchange(is_reading_, true)) websocket_->read(user());
}

void SessionSocket::write(std::list<Outgoing> frames) {
  writing_ = std::move(frames);
  websocket_->write(user(), writing_);
}

void SessionSocket::dismiss(std::string_view reason, std::chrono::milliseconds patience) {
  listener_ = nullptr;
  close_timer_.set(time_after(patience), [self = shared_from_this()] { self->drop(); });
  websocket_->shut_down(user(), reason);
}

void SessionSocket::drop() {
  listener_ = nullptr;
  close_timer_.cancel();
  websocket_->close();
}

void SessionSocket::received(std::string_view bytes, bool text, std::string_view /*sender*/) {
  is_reading_ = false;
  if (listener_ == nullptr) return;
  // No frame has the kind 0.
  const auto kind = static_cast<session_frames::Kind>(text || bytes.empty() ? 0 : bytes.front());
  listener_->on_frame(kind, bytes.substr(bytes.empty() ? 0 : 1));
}

void SessionSocket::written() {
  writing_.clear();
  if (listener_ != nullptr) listener_->on_written();
}

void SessionSocket::heard() {
  if (listener_ != nullptr) listener_->on_heard();
}

void SessionSocket::failed(const std::string& reason) {
  Listener* const listener = listener_;
  const bool has_left = websocket_->has_peer_left();
  drop();
  if (listener == nullptr) return;
  listener->on_lost(has_left ? "peer_closed" : reason,
                    has_left || reason == "bad_frame" || reason == "frame_too_large");
}

}  // namespace molt::host::net
