// A connection, as services see it.
#include "net/connection.hpp"

namespace molt::host::net {

Connection::Connection(Hub& hub, SocketId id, ServiceId owner, Parts parts)
    : Socket(id),
      hub_(hub),
      terms_(std::move(parts.terms)),
      transport_(std::move(parts.transport)),
      peer_(std::move(parts.peer)),
      path_(std::move(parts.path)),
      inbox_(hub, id, owner),
      outbox_(hub.totals, *transport_, terms_->options),
      seat_(std::move(parts.seat)),
      framer_(terms_->options),
      timer_(hub.io) {}

NetOpened Connection::opened() const { return {ConnectionId{id()}, ConnectionId{terms_->listener}, peer_, path_}; }

void Connection::later_do(std::function<void()> change) {
  hub_.post([self = shared_from_this(), change = std::move(change)] {
    change();
    self->advance();
  });
}

bool Connection::write(Parcel& parcel) {
  const Outbox::Put put = outbox_.put(parcel);
  if (put == Outbox::Put::wake_writer) later_do([] {});
  if (put == Outbox::Put::overflow) {
    ++hub_.totals.slow_readers;
    inbox_.close("slow_reader");
    later_do([this] {
      begin_closing("slow_reader");
      shut();
    });
  }
  return put == Outbox::Put::taken || put == Outbox::Put::wake_writer;
}

void Connection::close(std::string_view reason) {
  outbox_.seal();
  inbox_.close(reason);
  later_do([this, reason = std::string(reason)] { begin_closing(reason); });
}

void Connection::owner_ended(ServiceId owner) {
  if (const std::optional<std::string> reason = inbox_.abandon(owner)) return release(owner, *reason, true);
  if (inbox_.status().owner == owner) close("owner_exited");  // it had NetClosed, and left the connection half open
}

void Connection::deliver(Context& service, const Envelope& bell) {
  const Inbox::Taken taken = inbox_.take(bell);
  if (taken.drained) later_do([this] { flow_ = Inbox::Flow::go_on; });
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
    const bool stays = closed->reason == "peer_closed" && options().half_open;
    release(service.id(), closed->reason, !stays && service.suspended_handlers() == 0);
    if (stays || service.suspended_handlers() == 0) return;
    later_do([this] {
      linger_until_ = time_after(options().close_timeout);
      check_deadlines();
    });
  }
}

void Connection::release(ServiceId owner, const std::string& reason, bool close_now) {
  if (close_now) outbox_.seal();
  if (terms_->listener_owner != 0 && terms_->listener_owner != owner) {
    hub_.core.post(terms_->listener_owner, {.type = detail::type_of<NetReleased>(), .kind = Kind::notice},
                   detail::encode(NetReleased{ConnectionId{id()}, reason}));
  }
  later_do([this, reason, close_now] {
    released_ = true;
    if (close_now) begin_closing(reason);
  });
}

molt_status Connection::hand_over(ServiceId owner, ServiceId to) {
  bool stopping = false;
  hub_.core.visit(to, [&](const Context& service) { stopping = service.phase() > Phase::running; });
  if (stopping) return MOLT_SERVICE_EXITED;
  if (const molt_status status = inbox_.hand_over(owner, to, opened()); status != MOLT_OK) return status;
  // The core reports the end only of a service that has used sockets, which this one may not live to do.
  hub_.core.run_on(to, [self = shared_from_this(), to](Context* service) {
    service != nullptr ? service->use_extensions() : self->owner_ended(to);
  });
  later_do([this] {
    if (flow_ == Inbox::Flow::mailbox_full) flow_ = Inbox::Flow::go_on;
  });
  return MOLT_OK;
}

void Connection::read(const Caller& caller, std::uint64_t size, Nanos deadline) {
  if (options().framing != Framing::manual || inbox_.status().owner != caller.address.id) {
    return hub_.core.fail(
        caller, detail::make_error(MOLT_REFUSED, "only its owner reads a connection, and only with manual framing"),
        {});
  }
  later_do([=, this] {
    reads_.push_back({caller, size, deadline});
    wake_at(deadline);
  });
}

Socket::Report Connection::report() const {
  const Inbox::Status in = inbox_.status();
  const Outbox::Status out = outbox_.status();
  const char* usual = is_udp_listener() ? "listening" : "open";
  return {.scheme = terms_->scheme,
          .state = out.sealed ? "closing" : (in.paused ? "paused" : usual),
          .owner = in.owner,
          .local = terms_->local,
          .peer = peer_,
          .received = received_.get(),
          .sent = out.sent,
          .unhandled = in.bytes + uncut_.get(),
          .unsent = out.queued};
}

}  // namespace molt::host::net
