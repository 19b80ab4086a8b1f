#include "testing/clients.hpp"

namespace molt::detail {
namespace {

std::uint64_t refuse_wait(molt_context* context, std::uint64_t tag) {
  host::Context& service = host::Context::from(context);
  const host::Caller caller = service.begin_wait(MOLT_FOREVER, tag);
  if (caller.call != 0) service.core().fail(caller, make_error(MOLT_UNREACHABLE, "the test kit has no network"), {});
  return caller.call;
}

}  // namespace

TestClients& TestClients::of(molt_context* context) {
  return static_cast<TestClients&>(*host::Context::from(context).core().find_extension(MOLT_NET_NAME));
}

const void* TestClients::table(std::uint32_t revision) const {
  using Id = std::uint64_t;
  using host::Context;
  static constexpr molt_net functions{
      .revision = MOLT_NET_REVISION,
      .size = sizeof(molt_net),
      .listen = [](molt_context* c, molt_bytes address, molt_bytes,
                   const molt_sink* out) { return of(c).listen(Context::from(c), view(address), *out); },
      .connect = [](molt_context* c, molt_bytes, molt_bytes, host::Nanos, Id tag) { return refuse_wait(c, tag); },
      .write = [](molt_context* c, const Id* ids, std::size_t count, molt_bytes data, std::uint32_t,
                  molt_bytes) { return Context::from(c).inert() ? 0 : of(c).write({ids, count}, view(data)); },
      .read = [](molt_context* c, Id, Id, host::Nanos, Id tag) { return refuse_wait(c, tag); },
      .close =
          [](molt_context* c, Id id, molt_bytes reason) {
            const auto found = of(c).connections_.find(id);
            if (Context::from(c).inert() || found == of(c).connections_.end()) return;
            std::erase_if(found->second.events, [](const auto& event) { return event.type == type_of<NetFrame>(); });
            of(c).close(id, view(reason));
            found->second.paused = false;
            of(c).nudge(id, found->second.events.size());
          },
      .set_paused = [](molt_context* c, Id id, std::uint32_t paused) { return of(c).set_paused(c, id, paused != 0); },
      .hand_over = [](molt_context* c, Id id, const molt_target* to) { return of(c).hand_over(c, id, *to); },
      .fetch = [](molt_context* c, molt_bytes, host::Nanos, Id tag) { return refuse_wait(c, tag); },
  };
  return revision <= MOLT_NET_REVISION ? &functions : nullptr;
}

template <class M>
void TestClients::queue(std::uint64_t id, const M& message) {
  connections_.at(id).events.push_back({type_of<M>(), {}, encode(message)});
  nudge(id, 1);
}

void TestClients::nudge(std::uint64_t id, std::size_t times) {
  for (; times > 0; --times)
    core_.post(connections_.at(id).owner, {.call = id, .kind = host::Kind::event, .extension = number_}, {});
}

NetOpened TestClients::opened(std::uint64_t id) const {
  const auto listener = listeners_.find(connections_.at(id).acceptor);
  return {ConnectionId{id}, listener != listeners_.end() ? listener->second : ConnectionId(),
          fmt::format("127.0.0.1:{}", 30'000 + id), "/"};
}

ConnectionId TestClients::open(host::ServiceId owner) {
  const std::uint64_t id = ++last_id_;
  connections_[id] = {.owner = owner, .acceptor = owner};
  core_.run_on(owner, [](host::Context* service) {
    if (service != nullptr) service->use_extensions();
  });
  queue(id, opened(id));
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
  core_.post(connection.acceptor, {.type = type_of<NetReleased>(), .kind = host::Kind::notice},
             encode(NetReleased{ConnectionId{id}, std::string(reason)}));
}

void TestClients::deliver(host::Context& service, const host::Envelope& event) {
  Connection* connection = own(&service, event.call);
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
  const host::Context& service = host::Context::from(context);
  const auto found = connections_.find(id);
  const bool owns = found != connections_.end() && found->second.owner == service.id() && !service.inert();
  return owns ? &found->second : nullptr;
}

molt_status TestClients::listen(host::Context& service, std::string_view address, const molt_sink& out) {
  if (service.inert()) return MOLT_REFUSED;
  const ConnectionId id = listeners_[service.id()] = ConnectionId{++last_id_};
  out.write(out.target, to_abi(encode(Listener{id, std::string(address)})));
  return MOLT_OK;
}

std::size_t TestClients::write(std::span<const std::uint64_t> ids, std::string_view data) {
  std::size_t taken = 0;
  for (const std::uint64_t id : ids) {
    const auto found = connections_.find(id);
    if (found == connections_.end() || found->second.closed) continue;
    found->second.written.emplace_back(data);
    ++taken;
  }
  return taken;
}

molt_status TestClients::set_paused(molt_context* context, std::uint64_t id, bool paused) {
  Connection* connection = own(context, id);
  if (connection == nullptr) return MOLT_REFUSED;
  connection->paused = paused;
  nudge(id, paused ? 0 : connection->events.size());
  return MOLT_OK;
}

molt_status TestClients::hand_over(molt_context* context, std::uint64_t id, const molt_target& to) {
  Connection* connection = own(context, id);
  if (connection == nullptr || (connection->closed && connection->events.empty())) return MOLT_REFUSED;
  const host::ServiceId heir = core_.resolve(to);
  if (!core_.visit(heir, [](host::Context& service) { service.use_extensions(); })) return MOLT_NO_SERVICE;
  connection->owner = heir;
  connection->paused = false;
  connection->events.push_front({type_of<NetOpened>(), host::Context::from(context).address(), encode(opened(id))});
  nudge(id, connection->events.size());
  return MOLT_OK;
}

}  // namespace molt::detail
