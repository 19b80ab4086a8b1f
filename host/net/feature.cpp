// The table of net_abi.h, over the Network.
#include "net/feature.hpp"

#include <molt/net_abi.h>

#include "core/extension.hpp"
#include "net/connector.hpp"
#include "net/listener.hpp"
#include "net/netstat.hpp"

namespace molt::host::net {
namespace {

std::string owned(molt_bytes bytes) { return std::string(detail::view(bytes)); }

class Net final : public Feature, public Extension {
 public:
  Net(Extensions& extensions, Router& router, Log& log, Commands& commands, unsigned threads)
      : network_(router, log, extensions.add(*this), threads) {
    commands.add(netstat_command(network_));
  }

  [[nodiscard]] std::string_view name() const override { return MOLT_NET_NAME; }

  [[nodiscard]] const void* table(std::uint32_t revision) const override {
    static constexpr molt_net functions{MOLT_NET_REVISION, sizeof(molt_net), listen, connect, write, read, close,
                                        set_paused,        hand_over,        fetch};
    return revision <= MOLT_NET_REVISION ? &functions : nullptr;
  }

  void deliver(Service& service, const Envelope& event) override {
    if (const auto connection = find(network_, event.id)) connection->deliver(service, event);
  }

  void service_ended(ServiceId service) override {
    for (const std::shared_ptr<Socket>& socket : network_.sockets.of(service)) socket->owner_ended(service);
  }

  bool keeps_busy(ServiceId service) override { return !network_.sockets.of(service).empty(); }

  std::unordered_map<ServiceId, std::uint64_t> count_sockets() override { return network_.sockets.counts(); }

  void stop_accepting() override {
    network_.first().run([this] {
      network_.accepting = false;
      network_.first().sessions.stop_resuming();
    });
    for (const std::shared_ptr<Socket>& socket : network_.sockets.all()) socket->stop_accepting();
    network_.wait_for_posts();
  }

  std::vector<Measure> measures() override {
    const auto real = [](std::uint64_t count) { return static_cast<double>(count); };
    return {{"molt_net_sockets", "Listeners and connections", real(network_.sockets.size())},
            {"molt_net_accepted_total", "Clients that were let in", real(network_.totals.accepted)},
            {"molt_net_refused_total", "Clients past max_clients, or with a failed handshake",
             real(network_.totals.refused)},
            {"molt_net_slow_readers_total", "Connections cut at max_buffered", real(network_.totals.slow_readers)}};
  }

 private:
  static Network& network_of(Service& service) { return static_cast<Net*>(service.extension(MOLT_NET_NAME))->network_; }

  static std::shared_ptr<Connection> find(Network& network, SocketId id) {
    std::shared_ptr<Socket> socket = network.sockets.find(id);
    Connection* connection = socket ? socket->connection() : nullptr;
    return connection != nullptr ? std::shared_ptr<Connection>(std::move(socket), connection) : nullptr;
  }

  /// The socket thread keeps the deadline, and not the core, so that no connection is made and no byte taken for a
  /// wait that has already timed out.
  template <class Begin>
  static std::uint64_t wait_for(molt_context* context, Nanos timeout, std::uint64_t tag, Begin begin) {
    Service& service = Service::from(context);
    const Caller caller = service.begin_wait(MOLT_FOREVER, tag);
    if (caller.call == 0) return 0;
    service.use_extensions();
    service.emit([&network = network_of(service), caller, timeout, begin = std::move(begin)] {
      try {
        begin(network, caller, later(time_now(), network.router.options().timeout(timeout)));
      } catch (const Error& error) {
        network.router.fail(caller, error, {});
      }
    });
    return caller.call;
  }

  static molt_status listen(molt_context* context, molt_bytes address, molt_bytes options, const molt_sink* out) {
    Service& service = Service::from(context);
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
      const Url url = Url::of_listener(detail::view(address));
      return answer(MOLT_OK, detail::encode(open_listener(network_of(service).first(), service, url,
                                                          options_for(url, detail::view(options)))));
    } catch (const Error& error) {
      return refuse(MOLT_BAD_MESSAGE, error.text());
    } catch (const std::exception& error) {
      return refuse(MOLT_REFUSED, error.what());
    }
  }

  static std::uint64_t connect(molt_context* context, molt_bytes address, molt_bytes options, Nanos timeout,
                               std::uint64_t tag) {
    return wait_for(
        context, timeout, tag,
        [address = owned(address), options = owned(options)](Network& network, const Caller& caller, Nanos deadline) {
          begin_connect(network, caller, address, options, deadline);
        });
  }

  static std::uint64_t fetch(molt_context* context, molt_bytes request, Nanos timeout, std::uint64_t tag) {
    return wait_for(context, timeout, tag,
                    [request = owned(request)](Network& network, const Caller& caller, Nanos deadline) {
                      begin_fetch(network, caller, request, deadline);
                    });
  }

  static std::uint64_t read(molt_context* context, SocketId id, std::uint64_t size, Nanos timeout, std::uint64_t tag) {
    return wait_for(context, timeout, tag, [=](Network& network, const Caller& caller, Nanos deadline) {
      const auto connection = find(network, id);
      if (!connection) throw Error("closed", "the connection has closed");
      connection->read(caller, size, deadline);
    });
  }

  static std::size_t write_now(Network& network, std::span<const SocketId> ids, SharedFrame frame) {
    std::size_t taken = 0;
    for (const SocketId id : ids) {
      if (const auto connection = find(network, id); connection && connection->write(frame)) ++taken;
    }
    return taken;
  }

  static std::size_t write(molt_context* context, const SocketId* ids, std::size_t count, molt_bytes data,
                           std::uint32_t flags, molt_bytes peer) {
    Service& service = Service::from(context);
    if (service.inert()) return 0;
    Network& network = network_of(service);
    const bool text = (flags & MOLT_NET_TEXT) != 0;
    if (service.held_effects() == nullptr) [[likely]]
      return write_now(network, {ids, count}, {detail::view(data), text, detail::view(peer)});
    std::vector<SocketId> open(ids, ids + count);
    SharedFrame frame{detail::view(data), text, detail::view(peer)};
    std::erase_if(open, [&](SocketId id) {
      const auto connection = find(network, id);
      return !connection || connection->close_is_held || !connection->would_take(frame);
    });
    service.held_effects()->weigh(data.size);
    service.emit([&network, open, data = owned(data), text, peer = owned(peer)] {
      write_now(network, open, {data, text, peer});
    });
    return open.size();
  }

  static void close(molt_context* context, SocketId id, molt_bytes reason) {
    Service& service = Service::from(context);
    const auto socket = service.inert() ? nullptr : network_of(service).sockets.find(id);
    if (!socket) return;
    if (service.held_effects() != nullptr) socket->close_is_held = true;
    service.emit([socket, reason = owned(reason)] { socket->close(reason); });
    service.on_rollback([socket] { socket->close_is_held = false; });
    service.hurry_commit();
  }

  /// Null unless the service may pause it or hand it over.
  static std::shared_ptr<Connection> find_own(Service& service, SocketId id) {
    auto connection = service.inert() ? nullptr : find(network_of(service), id);
    return connection && !connection->close_is_held && connection->is_open_for(service.id()) ? connection : nullptr;
  }

  static molt_status set_paused(molt_context* context, SocketId id, std::uint32_t paused) {
    Service& service = Service::from(context);
    const auto connection = find_own(service, id);
    if (!connection) return MOLT_REFUSED;
    service.emit([connection, owner = service.id(), paused] { connection->set_paused(owner, paused != 0); });
    service.hurry_commit();
    return MOLT_OK;
  }

  static molt_status hand_over(molt_context* context, SocketId id, const molt_target* to) {
    Service& service = Service::from(context);
    const auto connection = find_own(service, id);
    if (!connection) return MOLT_REFUSED;
    Router& router = network_of(service).router;
    if (router.is_remote(*to)) return MOLT_UNREACHABLE;
    const NameResolver::Reached reached = router.wake(*to);
    if (reached.status != MOLT_OK) return reached.status;
    const std::optional<Snapshot> heir = router.find({router.address_of(reached.service), {}});
    if (!heir) return MOLT_NO_SERVICE;
    if (heir->phase > Phase::running) return MOLT_SERVICE_EXITED;
    if (service.held_effects() == nullptr) return connection->hand_over(service.id(), heir->id);
    const OwnedTarget later_heir(router.lasting_target(*to, *heir));
    // It is held, since the new owner would begin to handle frames, which no rollback could take back.
    service.emit([connection, &router, from = service.id(), later_heir] {
      if (connection->hand_over(from, router.wake(later_heir.get()).service) == MOLT_NO_SERVICE)
        connection->close("owner_exited");
    });
    service.hurry_commit();
    return MOLT_OK;
  }

  Network network_;
};

}  // namespace
}  // namespace molt::host::net

namespace molt::host {

std::unique_ptr<Feature> make_net(Extensions& extensions, Router& router, Log& log, Commands& commands,
                                  unsigned threads) {
  return std::make_unique<net::Net>(extensions, router, log, commands, threads);
}

}  // namespace molt::host
