#include "net/session.hpp"

#include <boost/asio/post.hpp>

#include "net/sessions.hpp"
#include "net/websocket.hpp"

namespace molt::host::net {
namespace {

using Frame = session_frames::Kind;

/// A client that has this much unacknowledged sends no more.
constexpr std::uint64_t window_frames = 256;
constexpr std::uint64_t window_bytes = 256 * 1024UL;
/// An ack goes out for this share of the window, and so before the client has to stop.
constexpr std::uint64_t acks_per_window = 8;

/// Tiny frames cost more to keep than their bytes.
std::uint64_t cost_of(const Outgoing& frame) { return std::max<std::uint64_t>(frame.body->size(), 32); }

Outgoing make_frame(Frame kind, std::shared_ptr<const std::string> body) {
  return {std::string(1, static_cast<char>(kind)), std::move(body)};
}

Outgoing make_frame(Frame kind, std::string body = {}) {
  return make_frame(kind, std::make_shared<const std::string>(std::move(body)));
}

}  // namespace

Session::Session(asio::io_context& io, Sessions& sessions, Rules rules, std::shared_ptr<SessionSocket> socket)
    : io_(io), sessions_(sessions), rules_(std::move(rules)), token_(sessions.add(*this)), expiry_(io) {
  attach(std::move(socket));
}

Session::~Session() {
  if (!ended_) sessions_.remove(token_);
}

// Sockets

void Session::attach(std::shared_ptr<SessionSocket> socket) {
  if (socket_) socket_->drop();
  socket_ = std::move(socket);
  socket_->report_to(*this);
  is_detached_.set(false);
  expiry_.cancel();
  incoming_.clear();
  incoming_bytes_ = cost_since_ping_ = 0;
  sent_ = acknowledged_;
  owes_welcome_ = true;
}

std::string_view Session::resume(const std::shared_ptr<SessionSocket>& socket,
                                 const session_frames::Resumption& hello) {
  if (hello.attempt <= attempt_) {
    socket->drop();
    return "a later attempt has resumed its session";
  }
  if (!acknowledge(hello.received)) {
    socket->dismiss("bad_frame", rules_.close_timeout);
    return "its count of frames does not fit its session";
  }
  attempt_ = hello.attempt;
  attach(socket);
  on_heard();
  advance();
  return {};
}

void Session::on_lost(const std::string& reason, bool is_final) {
  socket_.reset();
  if (is_final || !sessions_.is_resuming()) {
    end(reason);
    return advance();
  }
  is_detached_.set(true);
  expiry_.set(time_after(rules_.resume), [this, weak = user_, attempt = attempt_] {
    if (const User alive = weak.lock(); alive && attempt == attempt_) stop_waiting();
  });
}

void Session::stop_waiting() {
  if (socket_) return;
  end("expired");
  advance();
}

void Session::end(std::string_view reason) {
  if (ended_) return;
  ended_ = reason;
  sessions_.remove(token_);
  expiry_.cancel();
  if (const std::shared_ptr<SessionSocket> last = std::move(socket_)) last->dismiss(reason, rules_.close_timeout);
}

// From the client

void Session::on_heard() {
  if (const User user = user_.lock()) user->heard();
}

void Session::on_frame(Frame kind, std::string_view body) {
  if (kind == Frame::binary || kind == Frame::text) {
    if (body.size() > rules_.max_frame) {
      end("frame_too_large");
    } else if (kind == Frame::text && !is_utf8(body)) {
      end("bad_frame");
    } else {
      incoming_.push_back({std::string(body), kind == Frame::text});
      incoming_bytes_ += body.size();
    }
  } else if (kind == Frame::ping && body.empty()) {
    owes_ack_ = true;
    on_heard();
  } else {
    const auto count = kind == Frame::ack ? session_frames::number_in<std::uint64_t>(body) : std::nullopt;
    if (!count || *count > sent_ || !acknowledge(*count)) end("bad_frame");
  }
  advance();
}

bool Session::acknowledge(std::uint64_t count) {
  if (count < acknowledged_ || count > total()) return false;
  for (; acknowledged_ < count; ++acknowledged_) {
    unacknowledged_cost_ -= cost_of(unacknowledged_.front());
    unacknowledged_.pop_front();
  }
  return true;
}

// From the user

void Session::read(User user) {
  user_reads_ = true;
  advance_soon(user);
}

void Session::write(User user, const std::list<Outgoing>& frames) {
  for (const Outgoing& frame : frames)
    unacknowledged_cost_ +=
        cost_of(unacknowledged_.emplace_back(make_frame(frame.text ? Frame::text : Frame::binary, frame.body)));
  user_writes_ = true;
  advance_soon(user);
}

void Session::shut_down(User user, std::string_view reason) {
  farewell_ = reason;
  advance_soon(user);
}

void Session::close() {
  if (const std::shared_ptr<SessionSocket> last = std::move(socket_)) last->drop();
  end("closed");
  is_closed_ = true;
}

// What follows from either

void Session::advance_soon(const User& user) {
  user_ = user;
  if (!std::exchange(is_advancing_, true)) asio::post(io_, [this, user] { advance(); });
}

void Session::advance() {
  const User user = user_.lock();
  if (!user) return;
  is_advancing_ = true;
  while (!is_closed_ && report_to(*user)) continue;
  is_advancing_ = false;
  if (!socket_) return;
  if (!socket_->is_writing()) send();
  const bool is_past_window = !incoming_.empty() && (incoming_.size() > window_frames ||
                                                     incoming_bytes_ - incoming_.back().data.size() >= window_bytes);
  if (!is_past_window) socket_->read();
}

bool Session::report_to(TransportUser& user) {
  if (user_reads_ && !incoming_.empty()) {
    const Incoming frame = std::move(incoming_.front());
    incoming_.pop_front();
    incoming_bytes_ -= frame.data.size();
    ++received_;
    unreported_ = {unreported_.frames + 1, unreported_.bytes + frame.data.size()};
    user_reads_ = false;
    user.received(frame.data, frame.text, {});
  } else if (ended_ && incoming_.empty()) {
    is_closed_ = true;
    user.failed(*ended_);
  } else if (user_writes_ && socket_ && !socket_->is_writing() && sent_ == total() &&
             unacknowledged_cost_ <= rules_.max_buffered) {
    user_writes_ = false;
    user.written();
  } else if (farewell_ && socket_ && !owes_welcome_ && !socket_->is_writing() && unacknowledged_.empty()) {
    end(*farewell_);
  } else {
    return false;
  }
  return true;
}

void Session::send() {
  std::list<Outgoing> frames;
  owes_ack_ |=
      unreported_.frames >= window_frames / acks_per_window || unreported_.bytes >= window_bytes / acks_per_window;
  if (owes_welcome_ || owes_ack_) {
    frames.push_back(owes_welcome_
                         ? make_frame(Frame::welcome, session_frames::welcome_body(token_, received_, rules_.max_frame))
                         : make_frame(Frame::ack, session_frames::bytes_of(received_)));
    unreported_ = {};
    owes_welcome_ = owes_ack_ = false;
  }
  // Often enough that an ack is on its way whenever max_buffered is reached. A close waits for the very last.
  const std::uint64_t cost_per_ping = farewell_ ? 1 : std::clamp<std::uint64_t>(rules_.max_buffered / 4, 1, 16'384);
  for (; sent_ < total(); ++sent_)
    cost_since_ping_ += cost_of(frames.emplace_back(unacknowledged_[sent_ - acknowledged_]));
  if (cost_since_ping_ >= cost_per_ping) {
    frames.push_back(make_frame(Frame::ping));
    cost_since_ping_ = 0;
  }
  if (!frames.empty()) socket_->write(std::move(frames));
}

}  // namespace molt::host::net
