#pragma once

#include "admin/commands.hpp"
#include "cluster/global_names.hpp"
#include "cluster/membership.hpp"
#include "cluster/node_client.hpp"

namespace molt::host::cluster {

/// The commands that reach other nodes: `nodes`, `on`, `upgrade --cluster`, and those whose SERVICE is elsewhere.
class RemoteAdmin {
 public:
  /// Adds and wraps them.
  RemoteAdmin(Commands& commands, Router& router, Membership& membership, Links& links, GlobalNames& names,
              const NodeCalls& own);
  /// Adds the new ones to a node that has no [cluster], where they say so.
  static void add_refusals(Commands& commands);

  /// As NodeClient::give_up.
  void give_up() noexcept { client_.give_up(); }

 private:
  using Run = std::function<Json(const Request&)>;

  Json nodes();
  Json on_node(const Request& request);
  Json on_service(const Request& request, const Run& locally);
  Json on_entity(const Request& request, const NameResolver& resolver, const std::string& name, const Run& locally);
  Json send_far(const Request& request, NodeId node, const std::string& service);

  const Commands& commands_;
  Router& router_;
  Membership& membership_;
  Links& links_;
  GlobalNames& names_;
  const NodeCalls& own_;
  NodeClient client_{router_, links_};
};

}  // namespace molt::host::cluster
