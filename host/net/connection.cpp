// A connection, as services see it.
#include "net/connection.hpp"

namespace molt::host::net {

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

}  // namespace molt::host::net
