#include "testing/clients.hpp"

namespace molt::detail {

std::uint64_t TestClients::refuse_wait(molt_context* context, std::uint64_t tag) {
  const host::Caller caller = host::Service::from(context).begin_wait(MOLT_FOREVER, tag);
  if (caller.call != 0)
    of(context).router_.fail(caller, make_error(MOLT_UNREACHABLE, "the test kit has no network"), {});
  return caller.call;
}

TestClients& TestClients::of(molt_context* context) {
  return static_cast<TestClients&>(*host::Service::from(context).extension(MOLT_NET_NAME));
}

const void* TestClients::table(std::uint32_t revision) const {
  using Id = std::uint64_t;
  using host::Service;
  static constexpr molt_net functions{
      .revision = MOLT_NET_REVISION,
      .size = sizeof(molt_net),
      .listen = [](molt_context* c, molt_bytes address, molt_bytes,
                   const molt_sink* out) { return of(c).listen(Service::from(c), view(address), *out); },
      .connect = [](molt_context* c, molt_bytes, molt_bytes, host::Nanos, Id tag) { return refuse_wait(c, tag); },
      .write = [](molt_context* c, const Id* ids, std::size_t count, molt_bytes data, std::uint32_t,
                  molt_bytes) { return of(c).write(Service::from(c), {ids, count}, view(data)); },
      .read = [](molt_context* c, Id, Id, host::Nanos, Id tag) { return refuse_wait(c, tag); },
      .close = [](molt_context* c, Id id, molt_bytes reason) { of(c).close_by(Service::from(c), id, view(reason)); },
      .set_paused = [](molt_context* c, Id id, std::uint32_t paused) { return of(c).set_paused(c, id, paused != 0); },
      .hand_over = [](molt_context* c, Id id, const molt_target* to) { return of(c).hand_over(c, id, *to); },
      .fetch = [](molt_context* c, molt_bytes, host::Nanos, Id tag) { return refuse_wait(c, tag); },
  };
  return revision <= MOLT_NET_REVISION ? &functions : nullptr;
}

template <class M>
void TestClients::queue(std::uint64_t id, const M& message) {
  connections_.at(id).events.push_back({type_of<M>(), {}, encode(message)});
  notify(id, 1);
}

void TestClients::notify(std::uint64_t id, std::size_t times) {
  for (; times > 0; --times)
    router_.post(connections_.at(id).owner, {.id = id, .kind = host::Kind::event, .extension = number_}, {});
}

NetOpened TestClients::opened(std::uint64_t id) const {
  const auto listener = listeners_.find(connections_.at(id).acceptor);
  return {ConnectionId{id}, listener != listeners_.end() ? listener->second : ConnectionId(),
          fmt::format("127.0.0.1:{}", 30'000 + id), "/"};
}

ConnectionId TestClients::open(host::ServiceId owner) {
  const std::uint64_t id = ++last_id_;
  connections_[id] = {.owner = owner, .acceptor = owner};
  queue(id, opened(id));
  watch_owner(owner);
  return ConnectionId{id};
}

void TestClients::receive(ConnectionId id, std::string_view frame, bool text) {
  if (!at(id).closed) queue(format_as(id), NetFrame{id, std::string(frame), text});
}

void TestClients::close(std::uint64_t id, std::string_view reason) {
  Connection& connection = connections_.at(id);
  if (connection.closed) return;
  connection.closed = reason;
  queue(id, NetClosed{ConnectionId{id}, std::string(reason)});
  if (connection.owner == connection.acceptor) return;
  router_.post(connection.acceptor, {.type = type_of<NetReleased>(), .kind = host::Kind::notice},
               encode(NetReleased{ConnectionId{id}, std::string(reason)}));
}

void TestClients::deliver(host::Service& service, const host::Envelope& event) {
  Connection* connection = own(&service, event.id);
  if (connection == nullptr || connection->paused || connection->events.empty()) return;
  const Connection::Event next = std::move(connection->events.front());
  connection->events.pop_front();
  if (next.type == type_of<NetFrame>() || service.generation()->message_name(next.type) != nullptr)
    service.dispatch_send(next.type, next.from, next.payload);
}

void TestClients::service_ended(host::ServiceId service) {
  for (const auto& [id, connection] : connections_) {
    if (connection.owner == service) close(id, "owner_exited");
  }
}

TestClients::Connection* TestClients::own(molt_context* context, std::uint64_t id) {
  const host::Service& service = host::Service::from(context);
  const auto found = connections_.find(id);
  const bool owns = found != connections_.end() && found->second.owner == service.id() && !service.inert();
  return owns ? &found->second : nullptr;
}

molt_status TestClients::listen(host::Service& service, std::string_view address, const molt_sink& out) {
  if (service.inert()) return MOLT_REFUSED;
  const ConnectionId id{++last_id_};
  service.emit([this, owner = service.id(), id] { listeners_[owner] = id; });
  out.write(out.target, to_abi(encode(Listener{id, std::string(address)})));
  return MOLT_OK;
}

void TestClients::close_by(host::Service& service, std::uint64_t id, std::string_view reason) {
  if (service.inert() || !connections_.contains(id)) return;
  service.emit([this, id, reason = std::string(reason)] {
    Connection& connection = connections_.at(id);
    std::erase_if(connection.events, [](const auto& event) { return event.type == type_of<NetFrame>(); });
    close(id, reason);
    connection.paused = false;
    notify(id, connection.events.size());
  });
}

std::size_t TestClients::write(host::Service& service, std::span<const std::uint64_t> ids, std::string_view data) {
  std::size_t taken = 0;
  for (const std::uint64_t id : ids) {
    const auto found = connections_.find(id);
    if (service.inert() || found == connections_.end() || found->second.closed) continue;
    service.emit([&connection = found->second, frame = std::string(data)] {
      if (!connection.closed) connection.written.push_back(frame);
    });
    ++taken;
  }
  return taken;
}

molt_status TestClients::set_paused(molt_context* context, std::uint64_t id, bool paused) {
  Connection* connection = own(context, id);
  if (connection == nullptr) return MOLT_REFUSED;
  host::Service::from(context).emit([this, connection, id, paused] {
    connection->paused = paused;
    notify(id, paused ? 0 : connection->events.size());
  });
  return MOLT_OK;
}

molt_status TestClients::hand_over(molt_context* context, std::uint64_t id, const molt_target& to) {
  Connection* connection = own(context, id);
  if (connection == nullptr || (connection->closed && connection->events.empty())) return MOLT_REFUSED;
  const host::ServiceId heir = router_.resolve(to);
  if (!router_.exists(heir)) return MOLT_NO_SERVICE;
  host::Service& service = host::Service::from(context);
  service.emit([this, connection, id, heir, from = service.address()] {
    connection->owner = heir;
    connection->paused = false;
    connection->events.push_front({type_of<NetOpened>(), from, encode(opened(id))});
    watch_owner(heir);
    notify(id, connection->events.size());
  });
  return MOLT_OK;
}

void TestClients::watch_owner(host::ServiceId owner) {
  router_.run_on(owner, [this, owner](host::Service* service) {
    if (service == nullptr) return service_ended(owner);
    service->use_extensions();
  });
}

}  // namespace molt::detail
