// A connection, on the socket thread.
#include <molt/net_abi.h>

#include "net/connection.hpp"

namespace molt::host::net {
namespace {

constexpr Nanos one_second = nanos(std::chrono::seconds(1));

std::string_view reason_of(Framer::Status status) {
  return status == Framer::Status::too_large ? "frame_too_large" : "bad_frame";
}

}  // namespace

void Connection::start(const Caller& connect) {
  const ServiceId owner = inbox_.status().owner;
  reactor_.network.sockets.add(shared_from_this(), owner);
  // An owner that ends from now on finds it in the registry.
  if (!reactor_.router.exists(owner)) return owner_ended(owner);
  if (connect.call != 0) reactor_.router.reply(connect, detail::encode(ConnectionId{id()}), {});
  if (config_->listener != 0 || !options().subprotocols.empty()) emit({opened()});
  check_deadlines();
}

void Connection::received(std::string_view bytes, bool text, std::string_view sender) {
  reading_ = false;
  received_.add(bytes.size());
  if (options().idle_timeout.count() != 0) heard();
  const Transport::Unit unit = transport_->unit();
  if (input_ended_ || (unit == Transport::Unit::datagrams && bytes.size() > options().max_frame)) return advance();
  if (unit == Transport::Unit::bytes) {
    framer_.feed(bytes);
  } else if (is_udp_listener()) {
    emit({NetDatagram{ConnectionId{id()}, Bytes(bytes), std::string(sender)}, {}, bytes.size()});
  } else {
    emit({NetFrame{ConnectionId{id()}, Bytes(bytes), text}, {}, bytes.size()});
  }
  advance();
}

void Connection::received_nothing() {
  reading_ = false;
  advance();
}

void Connection::input_ended() {
  peer_done_ = true;
  if (reason_.empty()) reason_ = "peer_closed";
  advance();
}

void Connection::written() {
  writing_ = false;
  advance();
}

void Connection::was_shut_down() {
  if (output_ == Output::shutting_down) output_ = Output::ended;
  advance();
}

void Connection::failed(const std::string& reason) {
  if (reason_.empty()) reason_ = reason;
  shut();
  advance();
}

void Connection::advance() {
  const bool hungry = options().framing == Framing::manual ? serve_reads() : cut_frames();
  framer_.keep();
  uncut_.set(framer_.size());

  if (!writing_ && output_ <= Output::flushing) {
    const std::list<Outgoing>& frames = outbox_.next();
    writing_ = !frames.empty();
    if (writing_) {
      transport_->write(user(), frames);
    } else if (output_ == Output::flushing) {
      output_ = Output::shutting_down;
      transport_->shut_down(user(), reason_);
    }
  }
  if (output_ == Output::ended && peer_done_) shut();
  if (!reading_ && !peer_done_ && (hungry || output_ != Output::open)) {
    reading_ = true;
    transport_->read(user());
  }
  if (output_ == Output::shut && released_) {
    timer_.cancel();
    slot_ = {};
    reactor_.network.sockets.remove(id(), inbox_.status().owner);
  }
}

bool Connection::may_emit() {
  if (input_ended_ || flow_ != Inbox::Flow::go_on) return false;
  const std::optional<Nanos> allowed_at = rate_.wait_until(options().max_rate);
  if (allowed_at) wake_at(*allowed_at);
  return !allowed_at;
}

void Connection::emit(Inbox::Event event) {
  if (!std::holds_alternative<NetOpened>(event.message)) rate_.count(options().max_rate);
  flow_ = inbox_.add(std::move(event));
  if (flow_ != Inbox::Flow::mailbox_full) return;
  reactor_.router.when_room(inbox_.status().owner, 0, [weak = weak_from_this()] {
    const std::shared_ptr<Connection> self = weak.lock();
    if (!self) return;
    self->post([&flow = self->flow_] {
      if (flow == Inbox::Flow::mailbox_full) flow = Inbox::Flow::go_on;
    });
  });
}

bool Connection::cut_frames() {
  while (may_emit()) {
    const Framer::Cut cut = framer_.next();
    if (cut.status == Framer::Status::frame) {
      emit({NetFrame{ConnectionId{id()}, Bytes(cut.frame), false}, {}, cut.frame.size()});
    } else if (cut.status != Framer::Status::incomplete) {
      end_input(reason_of(cut.status));
    } else if (peer_done_) {
      end_input(reason_);
    } else {
      return true;
    }
  }
  return false;
}

bool Connection::serve_reads() {
  for (; !reads_.empty(); reads_.pop_front()) {
    const Read& read = reads_.front();
    if (input_ended_) {
      reactor_.router.fail(read.caller, Error("closed", "the connection has closed: " + reason_), {});
      continue;
    }
    const Framer::Cut cut = read.size == MOLT_NET_LINE ? framer_.line() : framer_.exactly(read.size);
    if (cut.status == Framer::Status::frame) {
      detail::Writer out;
      out.binary(cut.frame);
      reactor_.router.reply(read.caller, out.bytes(), {});
    } else if (cut.status != Framer::Status::incomplete) {
      end_input(reason_of(cut.status));
      reactor_.router.fail(read.caller, detail::make_error(MOLT_TOO_LARGE, "the read is longer than max_frame"), {});
    } else if (peer_done_) {
      end_input(reason_);
      return serve_reads();
    } else {
      return true;
    }
  }
  if (!input_ended_ && peer_done_ && framer_.size() == 0) end_input(reason_);
  return !input_ended_ && framer_.size() < reactor_.scratch.size();
}

void Connection::end_input(std::string_view reason) {
  input_ended_ = true;
  reason_ = std::string(reason);
  framer_ = Framer(options());
  inbox_.end(reason_);
}

void Connection::begin_closing(std::string_view reason) {
  if (!input_ended_) end_input(reason);
  if (output_ != Output::open) return;
  outbox_.seal();
  output_ = Output::flushing;
  linger_until_ = never;
  wake_at(close_by_ = time_after(options().close_timeout));
  if (transport_->unit() == Transport::Unit::datagrams) shut();  // at once, so that its port can be taken again
}

void Connection::shut() {
  if (std::exchange(output_, Output::shut) == Output::shut) return;
  peer_done_ = true;
  close_by_ = linger_until_ = never;
  outbox_.discard();
  transport_->close();
}

void Connection::wake_at(Nanos time) { timer_.wake_at<&Connection::check_deadlines>(time, *this); }

void Connection::check_deadlines() {
  const Nanos now = time_now();
  const auto is_due = [&](Nanos time) {
    if (time > now) wake_at(time);
    return time <= now;
  };
  if (is_due(close_by_)) shut();

  const auto late = std::ranges::find_if(reads_, is_due, &Read::deadline);
  if (late != reads_.end()) {
    close("timeout");
    begin_closing("timeout");
    reactor_.router.fail(late->caller, detail::make_error(MOLT_TIMEOUT, "the peer did not send it in time"), {});
    reads_.erase(late);
  }

  if (output_ == Output::open && options().idle_timeout.count() != 0 && !is_udp_listener()) {
    if (!reading_ && !peer_done_) last_heard_ = now;  // it is the node that is not listening
    if (is_due(later(last_heard_, detail::to_nanoseconds(options().idle_timeout)))) close("idle");
  }

  if (output_ == Output::open && linger_until_ != never) {
    if (is_due(linger_until_)) {
      begin_closing(reason_);
    } else {
      poll_for_replies(now);
    }
  }
  advance();
}

/// Any suspended handler may be the one that will answer, and nothing says when they have all returned. The polls
/// grow rarer, since in a busy service they never all have.
void Connection::poll_for_replies(Nanos now) {
  const Nanos waited = now - (linger_until_ - detail::to_nanoseconds(options().close_timeout));
  wake_at(now + std::clamp(waited, one_second / 100, one_second / 2));
  reactor_.router.run_on(inbox_.status().owner, [weak = weak_from_this()](Service* service) {
    const std::shared_ptr<Connection> self = weak.lock();
    if (self && (service == nullptr || service->instance().suspended_handlers() == 0)) self->close("peer_closed");
  });
}

}  // namespace molt::host::net
