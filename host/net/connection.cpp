#include "net/connection.hpp"

#include <molt/net_abi.h>

namespace molt::host::net {
namespace {

constexpr Nanos one_second = nanos(std::chrono::seconds(1));

std::string_view reason_of(Framer::Status status) {
  return status == Framer::Status::too_large ? "frame_too_large" : "bad_frame";
}

}  // namespace

Connection::Connection(Reactor& reactor, SocketId id, ServiceId owner, Parts parts)
    : Socket(id),
      reactor_(reactor),
      config_(std::move(parts.config)),
      transport_(std::move(parts.transport)),
      peer_(std::move(parts.peer)),
      path_(std::move(parts.path)),
      subprotocol_(std::move(parts.subprotocol)),
      inbox_(reactor, id, owner),
      outbox_(reactor.network.totals, *transport_, config_->options),
      slot_(std::move(parts.slot)),
      framer_(config_->options),
      timer_(reactor.io) {}

NetOpened Connection::opened() const {
  return {ConnectionId{id()}, ConnectionId{config_->listener}, peer_, path_, subprotocol_};
}

void Connection::post(std::function<void()> change) {
  reactor_.post([self = shared_from_this(), change = std::move(change)] {
    change();
    self->advance();
  });
}

// Any thread, and a service's turn

bool Connection::write(SharedFrame& frame) {
  const Outbox::Put put = outbox_.put(frame);
  if (put == Outbox::Put::wake_writer) post([] {});
  if (put == Outbox::Put::overflow) {
    ++reactor_.network.totals.slow_readers;
    inbox_.close("slow_reader");
    post([this] {
      begin_closing("slow_reader");
      shut();
    });
  }
  return put == Outbox::Put::taken || put == Outbox::Put::wake_writer;
}

void Connection::close(std::string_view reason) {
  outbox_.seal();
  inbox_.close(reason);
  post([this, reason = std::string(reason)] { begin_closing(reason); });
}

void Connection::owner_ended(ServiceId owner) {
  if (const std::optional<std::string> reason = inbox_.abandon(owner)) return release(owner, *reason, true);
  if (inbox_.status().owner == owner) close("owner_exited");  // it had NetClosed, and left the connection half open
}

void Connection::deliver(Service& service, const Envelope& notification) {
  const Inbox::Taken taken = inbox_.take(notification);
  if (taken.drained) post([this] { flow_ = Inbox::Flow::go_on; });
  if (taken.event.empty()) return;
  const Inbox::Event& event = taken.event.front();
  std::visit(
      [&]<class M>(const M& message) {
        constexpr std::uint64_t type = detail::type_of<M>();
        if constexpr (std::same_as<M, NetOpened> || std::same_as<M, NetClosed>) {
          if (is_udp_listener() || service.generation()->message_name(type) == nullptr) return;
        }
        detail::Writer out;
        detail::write(out, message);
        service.dispatch_send(type, event.from, out.bytes());
      },
      event.message);
  if (const auto* closed = std::get_if<NetClosed>(&event.message)) {
    service.when_committed(
        [self = shared_from_this(), &service, reason = closed->reason] { self->release_after_close(service, reason); });
  }
}

void Connection::release_after_close(const Service& owner, const std::string& reason) {
  const bool stays = reason == "peer_closed" && options().half_open;
  const bool may_yet_reply = owner.instance().suspended_handlers() != 0;
  release(owner.id(), reason, !stays && !may_yet_reply);
  if (stays || !may_yet_reply) return;
  post([this] {
    linger_until_ = time_after(options().close_timeout);
    check_deadlines();
  });
}

void Connection::release(ServiceId owner, const std::string& reason, bool close_now) {
  if (close_now) outbox_.seal();
  if (config_->listener_owner != 0 && config_->listener_owner != owner) {
    reactor_.router.post(config_->listener_owner, {.type = detail::type_of<NetReleased>(), .kind = Kind::notice},
                         detail::encode(NetReleased{ConnectionId{id()}, reason}));
  }
  post([this, reason, close_now] {
    released_ = true;
    if (close_now) begin_closing(reason);
  });
}

molt_status Connection::hand_over(ServiceId owner, ServiceId to) {
  if (const molt_status status = inbox_.hand_over(owner, to, opened()); status != MOLT_OK) return status;
  // The core reports the end only of a service that has used sockets, which this one may not live to do.
  reactor_.router.run_on(to, [self = shared_from_this(), to](Service* service) {
    if (service == nullptr) return self->owner_ended(to);
    service->use_extensions();
  });
  post([this] {
    if (flow_ == Inbox::Flow::mailbox_full) flow_ = Inbox::Flow::go_on;
  });
  return MOLT_OK;
}

void Connection::read(const Caller& caller, std::uint64_t size, Nanos deadline) {
  if (options().framing != Framing::manual || inbox_.status().owner != caller.address.id) {
    return reactor_.router.fail(
        caller, detail::make_error(MOLT_REFUSED, "only its owner reads a connection, and only with manual framing"),
        {});
  }
  post([=, this] {
    reads_.push_back({caller, size, deadline});
    wake_at(deadline);
  });
}

Socket::Report Connection::report() const {
  const Inbox::Status in = inbox_.status();
  const Outbox::Status out = outbox_.status();
  const char* usual = is_udp_listener() ? "listening" : (transport_->is_detached() ? "detached" : "open");
  return {.scheme = config_->scheme,
          .state = out.sealed ? "closing" : (in.paused ? "paused" : usual),
          .owner = in.owner,
          .local = config_->local,
          .peer = peer_,
          .received = received_.get(),
          .sent = out.sent,
          .unhandled = in.bytes + uncut_.get(),
          .unsent = out.queued};
}

// The socket thread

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
