// Nodes that share their vaults, on real NATS and PostgreSQL servers.
#pragma once

#include "cluster/rig.hpp"
#include "entities/rig.hpp"
#include "support/postgres.hpp"

namespace molt::test {

/// A node's file. `more` follows the keys of [cluster].
inline std::string fleet_member(const std::string& name, const std::string& nats_url, const std::string& more) {
  return fmt::format("name = '{}'\n[cluster]\nservers = [{}]\nremote_admin = true\n{}{}", name, nats_url, usual_timeout,
                     more);
}

inline const std::string vault_kind = "[[entity]]\nmodule = 'vault'\n";
inline const std::string plain_vault = "[[service]]\nmodule = 'vault'\nname = 'plain'\n";

inline Json count_of(NodeFolder& node, const std::string& what) { return node("entities vault --prefix -")[what]; }

/// Waits until each has its share, and no more is on its way.
inline void await_spread(const std::vector<NodeFolder*>& nodes) {
  Json last;
  eventually([&] {
    Json shares;
    std::size_t all = 0;
    for (NodeFolder* node : nodes) all += shares.emplace_back(count_of(*node, "shards")).get<std::size_t>();
    const auto is_fair = [&](const Json& share) { return share > all * 4 / 5 / nodes.size(); };
    return std::exchange(last, shares) == shares && all == host::entity::shard_count &&
           std::all_of(shares.begin(), shares.end(), is_fair);
  });
}

/// The id of the node that a key's instance runs on, or that a plain service does.
inline std::string node_of(NodeFolder& asker, const std::string& name) {
  const std::string address = asker(fmt::format(R"(call {} Do {{"verb": "address"}})", name));
  return address.substr(0, address.find('.'));
}

/// The name of an entity that lives on this node.
inline std::string entity_on(NodeFolder& node, const std::string& prefix = "k") {
  for (int number = 0;; ++number) {
    if (std::string name = fmt::format("vault/{}{}", prefix, number); node_of(node, name) == node_of(node, "plain"))
      return name;
  }
}

}  // namespace molt::test
