// Links between the test kit's nodes, with the promises of the real ones: each is in order, and may end at any point.
#pragma once

#include <deque>
#include <map>
#include <random>
#include <set>

#include "core/router.hpp"

namespace molt::test {

class Network {
 public:
  using NodeId = std::uint64_t;

  /// One node's end. Nothing here watches or waits for room.
  class Port final : public host::Remote {
   public:
    Port(Network& network, host::Router& own) : router(own), network_(network) {
      network_.ports_[router.node_id()] = this;
      router.set_remote(*this);
    }
    ~Port() override { network_.ports_.erase(router.node_id()); }

    molt_status send(const molt_target& to, const host::Envelope& message, std::string_view payload) override {
      const std::string_view name = detail::view(to.name);
      const NodeId node = name.empty() ? to.address.node : router.resolver_of(name)->node_of(name);
      const auto link = network_.links_.find({router.node_id(), node});
      if (link == network_.links_.end()) return MOLT_UNREACHABLE;
      const std::uint64_t longest = network_.random_() % 20 != 0 ? 2'000'000 : 40'000'000;
      const auto delay = static_cast<host::Nanos>(network_.random_() % longest);
      link->second.push_back({network_.now_ + delay, to.address.id, std::string(name), message, std::string(payload)});
      if (message.kind == host::Kind::call) network_.calls_[{message.from.node, message.from.id, message.id}] = node;
      const bool is_passed_on = message.kind == host::Kind::call && message.from.node != router.node_id();
      if (is_passed_on && message.from.node != node && !network_.links_.contains({node, message.from.node}))
        network_.time_out(message);
      return MOLT_OK;
    }
    molt_status check_request(const molt_target& /*to*/, std::size_t /*size*/) override { return MOLT_OK; }
    molt_status send_when_ready(const molt_target&, std::uint64_t, std::string_view, const host::Caller&,
                                host::Nanos) override {
      return MOLT_REFUSED;
    }
    void watch(host::ServiceId, const molt_target&) override { BOOST_FAIL("not simulated"); }
    void unwatch(host::ServiceId, const molt_target&) override {}
    void watcher_ended(host::ServiceId) override {}
    void introduce(host::ServiceId service) override { worker = service; }
    bool is_joined() override { return !is_cut_off; }

    host::Router& router;
    host::ServiceId worker = 0;
    bool is_cut_off = false;
    /// What is sent to it waits.
    bool is_frozen = false;

   private:
    Network& network_;
  };

  explicit Network(std::uint64_t seed) : random_(seed) {}

  void link(Port& a, Port& b) {
    if (!links_.try_emplace({a.router.node_id(), b.router.node_id()}).second) return;
    links_.try_emplace({b.router.node_id(), a.router.node_id()});
    tell(a, {b.router.node_id(), b.worker});
    tell(b, {a.router.node_id(), a.worker});
  }

  /// Ends all of a node's links, or with `other` that one.
  void unlink(NodeId node, NodeId other = 0) {
    std::erase_if(links_, [&](const auto& link) {
      const auto [from, to] = link.first;
      if (!(from == node && (other == 0 || to == other)) && !(to == node && (other == 0 || from == other)))
        return false;
      for (const Packet& packet : link.second) {
        if (packet.message.kind == host::Kind::call && packet.message.from.node != from) time_out(packet.message);
      }
      if (const auto port = ports_.find(from); port != ports_.end()) lose(*port->second, to);
      return true;
    });
  }

  /// Delivers what is due by then.
  void pass_to(host::Nanos now) {
    now_ = now;
    for (auto& [ends, packets] : links_) {
      const auto port = ports_.find(ends.second);
      for (; port != ports_.end() && !port->second->is_frozen && !packets.empty() && packets.front().due <= now;
           packets.pop_front())
        deliver(port->second->router, packets.front());
    }
  }

 private:
  struct Packet {
    host::Nanos due = 0;
    host::ServiceId to = 0;
    std::string name;
    host::Envelope message;
    std::string payload;
  };

  static void tell(Port& port, const host::PeerNews& news) {
    port.router.post(port.worker, {.type = detail::type_of<host::PeerNews>()}, detail::encode(news));
  }

  /// For a call that is lost between two other nodes. The simulation's calls have no deadline of their own, so that one
  /// which is lost in any other way shows.
  void time_out(const host::Envelope& call) {
    const auto port = ports_.find(call.from.node);
    if (calls_.erase({call.from.node, call.from.id, call.id}) != 0 && port != ports_.end())
      port->second->router.fail(host::Caller::of(call), detail::make_error(MOLT_TIMEOUT, "it was lost"), {});
  }

  void lose(Port& port, NodeId node) {
    tell(port, {node, 0});
    std::erase_if(calls_, [&](const auto& call) {
      const auto [caller_node, caller, id] = call.first;
      if (caller_node != port.router.node_id() || call.second != node) return false;
      port.router.fail({{caller_node, caller}, id}, detail::make_error(MOLT_UNREACHABLE, "the link has ended"), {});
      return true;
    });
  }

  void deliver(host::Router& router, const Packet& packet) {
    const host::Envelope& message = packet.message;
    if (!host::is_request(message.kind) && calls_.erase({router.node_id(), packet.to, message.id}) == 0) return;
    if (message.kind == host::Kind::call && message.from.node == router.node_id())  // it has been passed back
      calls_.erase({message.from.node, message.from.id, message.id});
    const molt_status status = packet.name.empty()
                                   ? router.post(packet.to, message, packet.payload).status
                                   : router.resolver_of(packet.name)->receive(packet.name, message, packet.payload);
    if (status != MOLT_OK && message.kind == host::Kind::call)
      router.fail(host::Caller::of(message), router.refusal(status, {}), {});
  }

  std::mt19937_64 random_;
  host::Nanos now_ = 0;
  std::map<NodeId, Port*> ports_;
  /// By sender and receiver.
  std::map<std::pair<NodeId, NodeId>, std::deque<Packet>> links_;
  /// Where each call is, by its caller's node and id, and its own id.
  std::map<std::tuple<NodeId, host::ServiceId, std::uint64_t>, NodeId> calls_;
};

}  // namespace molt::test
