#include "cluster/feature.hpp"

#include "cluster/remote_admin.hpp"
#include "cluster/remote_router.hpp"
#include "cluster/table.hpp"

namespace molt::host {
namespace cluster {
namespace {

class ClusterFeature final : public Feature {
 public:
  ClusterFeature(const ClusterParts& parts, const ClusterSettings& settings)
      : node_calls_(parts.router, parts.services, parts.loader, parts.commands, settings, traffic_),
        router_(parts.router, parts.log, settings, traffic_, std::bind_front(&NodeCalls::take, &node_calls_)),
        membership_(parts.router.options(), parts.log, settings, traffic_, router_.links()),
        table_(parts.router, parts.log, settings, membership_, router_.names()),
        admin_(parts.commands, parts.router, membership_, router_.links(), router_.names(), node_calls_) {
    parts.router.set_remote(router_);
    parts.extensions.add(table_);
  }
  ClusterFeature(const ClusterFeature&) = delete;
  ClusterFeature& operator=(const ClusterFeature&) = delete;

  /// Names are freed and answers sent while this is still a member. Leaving then ends whatever waits on another node.
  ~ClusterFeature() override {
    admin_.give_up();
    node_calls_.close();
    table_.claims.stop();
    membership_.stop();
    node_calls_.stop();
  }

  void start() override { membership_.start(); }
  void stop_accepting() override { admin_.give_up(); }

  std::vector<Measure> measures() override {
    const auto counter = [](std::string_view name, const char* help, std::uint64_t value) {
      return Measure{fmt::format("molt_cluster_{}_total", name), help, static_cast<double>(value)};
    };
    const auto linked = std::ranges::count_if(router_.links().members(), [](const auto& m) { return m.second != 0; });
    return {
        {"molt_cluster_joined", "1 while this node is a member", membership_.trouble().empty() ? 1.0 : 0.0},
        {"molt_cluster_peers", "Other nodes that this one is linked to", static_cast<double>(linked)},
        counter("connections", "Connections made to NATS for the links", traffic_.connections),
        counter("packets_sent", "Packets sent to other nodes", traffic_.packets_sent),
        counter("packets_received", "Packets received from other nodes", traffic_.packets_received),
        counter("links_lost", "Links that have ended", traffic_.links_lost),
        counter("gaps", "Links ended because a packet was missing", traffic_.gaps),
        counter("malformed", "Packets, frames and hellos that made no sense", traffic_.malformed),
        counter("stale", "Packets dropped because their link had ended", traffic_.stale),
        counter("undelivered", "Messages from other nodes that no mailbox took", traffic_.undelivered),
        counter("unsent_bytes", "Bytes that were still queued when their link ended", traffic_.unsent_bytes),
    };
  }

 private:
  Traffic traffic_;
  NodeCalls node_calls_;
  RemoteRouter router_;
  Membership membership_;
  Table table_;
  RemoteAdmin admin_;
};

}  // namespace
}  // namespace cluster

std::unique_ptr<Feature> make_cluster(const ClusterParts& parts, const ClusterSettings& settings) {
  return std::make_unique<cluster::ClusterFeature>(parts, settings);
}

void add_cluster_refusals(Commands& commands) { cluster::RemoteAdmin::add_refusals(commands); }

}  // namespace molt::host
