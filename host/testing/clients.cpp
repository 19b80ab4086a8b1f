#include "testing/clients.hpp"

namespace molt::detail {

namespace {

std::string peer_of(std::uint64_t id) { return fmt::format("127.0.0.1:{}", 30'000 + id); }

}  // namespace

TestClients& TestClients::of(molt_context* context) {
  return static_cast<TestClients&>(*host::Service::from(context).extension(MOLT_NET_NAME));
}

const void* TestClients::table(std::uint32_t revision) const {
  using Id = std::uint64_t;
  using host::Service;
  static constexpr molt_net functions{
      .revision = MOLT_NET_REVISION,
      .size = sizeof(molt_net),
      .listen = [](molt_context* c, molt_bytes address, molt_bytes options,
                   const molt_sink* out) { return of(c).listen(Service::from(c), view(address), view(options), *out); },
      .connect = [](molt_context* c, molt_bytes address, molt_bytes options, host::Nanos,
                    Id tag) { return of(c).connect(c, std::string(view(address)), std::string(view(options)), tag); },
      .write = [](molt_context* c, const Id* ids, std::size_t count, molt_bytes data, std::uint32_t,
                  molt_bytes peer) { return of(c).write(Service::from(c), {ids, count}, view(data), view(peer)); },
      .read = [](molt_context* c, Id id, Id size, host::Nanos timeout,
                 Id tag) { return of(c).read(c, id, size, timeout, tag); },
      .close = [](molt_context* c, Id id, molt_bytes reason) { of(c).close_by(Service::from(c), id, view(reason)); },
      .set_paused = [](molt_context* c, Id id, std::uint32_t paused) { return of(c).set_paused(c, id, paused != 0); },
      .hand_over = [](molt_context* c, Id id, const molt_target* to) { return of(c).hand_over(c, id, *to); },
      .fetch = [](molt_context* c, molt_bytes request, host::Nanos,
                  Id tag) { return of(c).fetch(c, std::string(view(request)), tag); },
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
  return {ConnectionId{id}, listener != listeners_.end() ? listener->second.id : ConnectionId(), peer_of(id), "/"};
}

std::uint64_t TestClients::add(host::ServiceId owner, const NetOptions& options) {
  Connection& connection = connections_[++last_id_] = {.owner = owner};
  if (options.framing == Framing::manual) connection.stream = std::make_unique<ManualStream>(router_, options);
  watch_owner(owner);
  return last_id_;
}

ConnectionId TestClients::open(host::ServiceId owner) {
  const Listening listener = listeners_.contains(owner) ? listeners_[owner] : Listening();
  const std::uint64_t id = add(owner, listener.options);
  connections_[id].acceptor = owner;
  if (listener.is_udp) {
    connections_[id].udp_listener = format_as(listener.id);
  } else {
    queue(id, opened(id));
  }
  return ConnectionId{id};
}

void TestClients::receive(ConnectionId id, std::string_view frame, bool text) {
  const Connection& connection = at(id);
  if (connection.closed) return;
  if (connection.udp_listener != 0)
    return queue(format_as(id),
                 NetDatagram{ConnectionId{connection.udp_listener}, Bytes(frame), peer_of(format_as(id))});
  if (!connection.stream) return queue(format_as(id), NetFrame{id, Bytes(frame), text});
  connection.stream->receive(frame);
  serve_reads(format_as(id));
}

void TestClients::hang_up(ConnectionId id) {
  if (!at(id).stream) return close(format_as(id), "peer_closed");
  at(id).stream->end();  // what it has sent can still be read
  serve_reads(format_as(id));
}

void TestClients::serve_reads(std::uint64_t id) {
  if (const std::string_view reason = connections_.at(id).stream->serve(); !reason.empty()) close(id, reason);
}

std::uint64_t TestClients::wait_for(molt_context* context, std::uint64_t tag,
                                    std::function<void(const host::Caller&)> start) {
  host::Service& service = host::Service::from(context);
  const host::Caller caller = service.begin_wait(MOLT_FOREVER, tag);
  const auto attempt = [this, caller, start = std::move(start)] {
    try {
      start(caller);
    } catch (const Error& error) {
      router_.fail(caller, error, {});
    }
  };
  if (caller.call != 0) service.emit([this, attempt] { driver_.after(0, attempt); });
  return caller.call;
}

std::uint64_t TestClients::connect(molt_context* context, std::string address, std::string options, std::uint64_t tag) {
  return wait_for(context, tag,
                  [this, address = std::move(address), options = std::move(options)](const host::Caller& caller) {
                    const auto url = host::net::Url::of_address(address);
                    const NetOptions checked = host::net::options_for(url, options);
                    const TestServers::Server& server = servers.find(url);
                    const ConnectionId id{add(caller.address.id, checked)};
                    connections_.at(format_as(id)).server = &server;
                    router_.reply(caller, encode(id), {});
                    driver_.after(0, [&server, id] { server.on_open(id); });
                  });
}

std::uint64_t TestClients::read(molt_context* context, std::uint64_t id, std::uint64_t size, host::Nanos timeout,
                                std::uint64_t tag) {
  return wait_for(context, tag, [=, this](const host::Caller& caller) {
    const auto found = connections_.find(id);
    if (found == connections_.end() || found->second.closed) throw Error("closed", "the connection has closed");
    ManualStream* stream = found->second.stream.get();
    if (stream == nullptr || found->second.owner != caller.address.id)
      throw make_error(MOLT_REFUSED, "only its owner reads a connection, and only with manual framing");
    stream->add_read(caller, size);
    serve_reads(id);
    driver_.after(router_.options().timeout(timeout), [=, this] {
      if (stream->time_out(caller)) close(id, "timeout");
    });
  });
}

std::uint64_t TestClients::fetch(molt_context* context, std::string request, std::uint64_t tag) {
  return wait_for(context, tag, [this, request = std::move(request)](const host::Caller& caller) {
    router_.reply(caller, encode(servers.fetch(decode<HttpRequest>(request))), {});
  });
}

void TestClients::close(std::uint64_t id, std::string_view reason) {
  Connection& connection = connections_.at(id);
  if (connection.closed) return;
  connection.closed = reason;
  if (connection.udp_listener != 0) return;
  if (connection.stream) connection.stream->fail_reads(reason);
  queue(id, NetClosed{ConnectionId{id}, std::string(reason)});
  if (connection.acceptor == 0 || connection.owner == connection.acceptor) return;
  router_.post(connection.acceptor, {.type = type_of<NetReleased>(), .kind = host::Kind::notice},
               encode(NetReleased{ConnectionId{id}, std::string(reason)}));
}

void TestClients::deliver(host::Service& service, const host::Envelope& event) {
  Connection* connection = own(&service, event.id);
  if (connection == nullptr || connection->paused || connection->events.empty()) return;
  const Connection::Event next = std::move(connection->events.front());
  connection->events.pop_front();
  if (next.type == type_of<NetFrame>() || next.type == type_of<NetDatagram>() ||
      service.generation()->message_name(next.type) != nullptr)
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

molt_status TestClients::listen(host::Service& service, std::string_view address, std::string_view options,
                                const molt_sink& out) try {
  if (service.inert()) return MOLT_REFUSED;
  const auto url = host::net::Url::of_listener(address);
  const Listening listener{ConnectionId{++last_id_}, host::net::options_for(url, options), url.udp()};
  service.emit([this, owner = service.id(), listener] { listeners_[owner] = listener; });
  out.write(out.target, to_abi(encode(Listener{listener.id, std::string(address)})));
  return MOLT_OK;
} catch (const Error& error) {
  out.write(out.target, to_abi(error.text()));
  return MOLT_BAD_MESSAGE;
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
  service.hurry_commit();
}

std::size_t TestClients::write(host::Service& service, std::span<const std::uint64_t> ids, std::string_view data,
                               std::string_view peer) {
  std::size_t taken = 0;
  for (const std::uint64_t id : ids) {
    const auto is_peer = [&](const auto& entry) {
      return entry.second.udp_listener == id && peer_of(entry.first) == peer;
    };
    const auto found = peer.empty() ? connections_.find(id) : std::ranges::find_if(connections_, is_peer);
    if (service.inert() || found == connections_.end() || found->second.closed) continue;
    service.emit([this, to = ConnectionId{found->first}, &connection = found->second, frame = std::string(data)] {
      if (connection.closed) return;
      connection.written.push_back(frame);
      if (connection.server != nullptr)
        driver_.after(0, [server = connection.server, to, frame] { server->on_frame(to, frame); });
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
  host::Service::from(context).hurry_commit();
  return MOLT_OK;
}

molt_status TestClients::hand_over(molt_context* context, std::uint64_t id, const molt_target& to) {
  Connection* connection = own(context, id);
  if (connection == nullptr || (connection->closed && connection->events.empty())) return MOLT_REFUSED;
  const host::NameResolver::Reached reached = router_.wake(to);
  if (reached.status != MOLT_OK) return reached.status;
  const std::optional<host::Snapshot> found = router_.find({router_.address_of(reached.service), {}});
  if (!found) return MOLT_NO_SERVICE;
  if (found->phase > host::Phase::running) return MOLT_SERVICE_EXITED;
  const host::OwnedTarget later_heir(router_.lasting_target(to, *found));
  host::Service& service = host::Service::from(context);
  service.emit([this, connection, id, later_heir, from = service.address()] {
    const host::ServiceId heir = router_.wake(later_heir.get()).service;
    connection->owner = heir;
    connection->paused = false;
    connection->events.push_front({type_of<NetOpened>(), from, encode(opened(id))});
    watch_owner(heir);
    notify(id, connection->events.size());
  });
  service.hurry_commit();
  return MOLT_OK;
}

bool TestClients::keeps_busy(host::ServiceId service) {
  return listeners_.contains(service) || std::ranges::any_of(connections_, [&](const auto& entry) {
           return entry.second.owner == service && !entry.second.closed;
         });
}

void TestClients::watch_owner(host::ServiceId owner) {
  router_.run_on(owner, [this, owner](host::Service* service) {
    if (service == nullptr) return service_ended(owner);
    service->use_extensions();
  });
}

}  // namespace molt::detail
