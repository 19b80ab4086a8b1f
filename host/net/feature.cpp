// The table of net_abi.h, over the hub.
#include "net/feature.hpp"

#include <molt/net_abi.h>

#include "net/dial.hpp"
#include "net/listener.hpp"
#include "net/netstat.hpp"

namespace molt::host::net {
namespace {

class Net final : public Feature, public Extension {
 public:
  explicit Net(const FeatureParts& parts) : hub_(parts.core, parts.core.add_extension(*this)) {
    parts.commands.add(netstat_command(hub_));
  }

  [[nodiscard]] std::string_view name() const override { return MOLT_NET_NAME; }

  [[nodiscard]] const void* table(std::uint32_t revision) const override {
    static constexpr molt_net functions{MOLT_NET_REVISION, sizeof(molt_net), listen, connect, write, read, close,
                                        set_paused,        hand_over,        fetch};
    return revision <= MOLT_NET_REVISION ? &functions : nullptr;
  }

  void deliver(Context& service, const Envelope& event) override {
    if (const auto connection = find(hub_, event.call)) connection->deliver(service, event);
  }

  void service_ended(ServiceId service) override {
    for (const std::shared_ptr<Socket>& socket : hub_.sockets.of(service)) socket->owner_ended(service);
  }

  std::unordered_map<ServiceId, std::uint64_t> count_sockets() override { return hub_.sockets.counts(); }

  void stop_accepting() override {
    hub_.run([this] { hub_.accepting = false; });
    for (const std::shared_ptr<Socket>& socket : hub_.sockets.all()) socket->stop_accepting();
    hub_.run([] {});
  }

  std::vector<Measure> measures() override {
    std::uint64_t sockets = 0;
    for (const auto& [owner, count] : hub_.sockets.counts()) sockets += count;
    const auto real = [](std::uint64_t count) { return static_cast<double>(count); };
    return {
        {"molt_net_sockets", "Listeners and connections", real(sockets)},
        {"molt_net_accepted_total", "Clients that were let in", real(hub_.totals.accepted)},
        {"molt_net_refused_total", "Clients past max_clients, or with a failed handshake", real(hub_.totals.refused)},
        {"molt_net_slow_readers_total", "Connections cut at max_buffered", real(hub_.totals.slow_readers)}};
  }

 private:
  static Hub& hub_of(Context& service) { return static_cast<Net*>(service.core().find_extension(MOLT_NET_NAME))->hub_; }

  static std::shared_ptr<Connection> find(Hub& hub, SocketId id) {
    std::shared_ptr<Socket> socket = hub.sockets.find(id);
    Connection* connection = socket ? socket->connection() : nullptr;
    return connection != nullptr ? std::shared_ptr<Connection>(std::move(socket), connection) : nullptr;
  }

  /// The socket thread keeps the deadline, and not the core, so that no connection is made and no byte taken for a
  /// wait that has already timed out.
  template <class Begin>
  static std::uint64_t wait_for(molt_context* context, Nanos timeout, std::uint64_t tag, Begin begin) {
    Context& service = Context::from(context);
    const Caller caller = service.begin_wait(MOLT_FOREVER, tag);
    if (caller.call == 0) return 0;
    service.use_extensions();
    try {
      begin(hub_of(service), caller, later(time_now(), timeout < 0 ? service.core().options().call_timeout : timeout));
    } catch (const Error& error) {
      service.core().fail(caller, error, {});
    }
    return caller.call;
  }

  static molt_status listen(molt_context* context, molt_bytes address, molt_bytes options, const molt_sink* out) {
    Context& service = Context::from(context);
    const auto answer = [&](molt_status status, std::string_view bytes) {
      out->write(out->target, detail::to_abi(bytes));
      return status;
    };
    const auto refuse = [&](molt_status status, std::string_view cause) {
      return answer(status, fmt::format("cannot listen on {}: {}", detail::view(address), cause));
    };
    if (service.inert()) return refuse(MOLT_REFUSED, "the service is being moved or has ended");
    service.use_extensions();
    try {
      const Place place = Place::of_address(detail::view(address));
      return answer(MOLT_OK, detail::encode(open_listener(hub_of(service), service.id(), place,
                                                          options_for(place, detail::view(options)))));
    } catch (const Error& error) {
      return refuse(MOLT_BAD_MESSAGE, error.text());
    } catch (const std::exception& error) {
      return refuse(MOLT_REFUSED, error.what());
    }
  }

  static std::uint64_t connect(molt_context* context, molt_bytes address, molt_bytes options, Nanos timeout,
                               std::uint64_t tag) {
    return wait_for(context, timeout, tag, [&](Hub& hub, const Caller& caller, Nanos deadline) {
      begin_connect(hub, caller, detail::view(address), detail::view(options), deadline);
    });
  }

  static std::uint64_t fetch(molt_context* context, molt_bytes request, Nanos timeout, std::uint64_t tag) {
    return wait_for(context, timeout, tag, [&](Hub& hub, const Caller& caller, Nanos deadline) {
      begin_fetch(hub, caller, detail::view(request), deadline);
    });
  }

  static std::uint64_t read(molt_context* context, SocketId id, std::uint64_t size, Nanos timeout, std::uint64_t tag) {
    return wait_for(context, timeout, tag, [&](Hub& hub, const Caller& caller, Nanos deadline) {
      const auto connection = find(hub, id);
      if (!connection) throw Error("closed", "the connection has closed");
      connection->read(caller, size, deadline);
    });
  }

  static std::size_t write(molt_context* context, const SocketId* ids, std::size_t count, molt_bytes data,
                           std::uint32_t flags, molt_bytes peer) {
    Context& service = Context::from(context);
    if (service.inert()) return 0;
    Hub& hub = hub_of(service);
    Parcel parcel{detail::view(data), (flags & MOLT_NET_TEXT) != 0, detail::view(peer)};
    std::size_t taken = 0;
    for (const SocketId id : std::span(ids, count)) {
      if (const auto connection = find(hub, id); connection && connection->write(parcel)) ++taken;
    }
    return taken;
  }

  static void close(molt_context* context, SocketId id, molt_bytes reason) {
    Context& service = Context::from(context);
    if (service.inert()) return;
    if (const auto socket = hub_of(service).sockets.find(id)) socket->close(detail::view(reason));
  }

  static molt_status set_paused(molt_context* context, SocketId id, std::uint32_t paused) {
    Context& service = Context::from(context);
    const auto connection = service.inert() ? nullptr : find(hub_of(service), id);
    return connection && connection->set_paused(service.id(), paused != 0) ? MOLT_OK : MOLT_REFUSED;
  }

  static molt_status hand_over(molt_context* context, SocketId id, const molt_target* to) {
    Context& service = Context::from(context);
    const auto connection = service.inert() ? nullptr : find(hub_of(service), id);
    if (!connection) return MOLT_REFUSED;
    if (service.core().is_remote(*to)) return MOLT_UNREACHABLE;
    return connection->hand_over(service.id(), service.core().resolve(*to));
  }

  Hub hub_;
};

}  // namespace
}  // namespace molt::host::net

namespace molt::host {

std::unique_ptr<Feature> make_net(const FeatureParts& parts) { return std::make_unique<net::Net>(parts); }

}  // namespace molt::host
