#pragma once

#include "cluster/membership.hpp"
#include "cluster/node_client.hpp"

namespace molt::host::cluster {

/// What upgrade_cluster() uses.
struct UpgradeParts {
  const Router& router;
  Membership& membership;
  Links& links;
  const NodeCalls& own;
  NodeClient& client;
};

/// `upgrade MODULE... --cluster`: this node first, by `locally`, and then the others by name.
Json upgrade_cluster(const UpgradeParts& parts, const Request& request,
                     const std::function<Json(const Request&)>& locally);

}  // namespace molt::host::cluster
