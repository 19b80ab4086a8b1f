#pragma once

#include "admin/commands.hpp"
#include "cluster/global_names.hpp"
#include "cluster/membership.hpp"
#include "cluster/node_calls.hpp"

namespace molt::host::cluster {

/// The commands that reach other nodes: `nodes`, `on`, `upgrade --cluster`, and those whose SERVICE is elsewhere.
class RemoteAdmin {
 public:
  /// Adds and wraps them.
  RemoteAdmin(Commands& commands, Router& router, Membership& membership, Links& links, GlobalNames& names,
              const NodeCalls& own);
  /// Adds the new ones to a node that has no [cluster], where they say so.
  static void add_refusals(Commands& commands);

  /// Ends the waits for other nodes' commands, which have no deadline of their own.
  void give_up() noexcept { stopping_ = true; }

 private:
  using Run = std::function<Json(const Request&)>;

  Json nodes();
  Json on_node(const Request& request);
  Json on_service(const Request& request, const Run& locally);
  Json on_entity(const Request& request, const NameResolver& resolver, const std::string& name, const Run& locally);
  Json send_far(const Request& request, NodeId node, const std::string& service);
  Json upgrade_all(const Request& request, const Run& locally);

  /// Throws what the command there throws.
  Json command_at(NodeId node, Words words, const Request& request, const std::stop_token& client_gone = {});
  template <class M>
  typename M::Reply ask(NodeId node, const M& message, Nanos timeout, const std::stop_token& client_gone = {}) {
    return detail::decode<typename M::Reply>(
        await(node, detail::type_of<M>(), detail::encode(message), timeout, client_gone));
  }
  std::string await(NodeId node, std::uint64_t type, std::string_view payload, Nanos timeout,
                    const std::stop_token& client_gone);

  const Commands& commands_;
  Router& router_;
  Membership& membership_;
  Links& links_;
  GlobalNames& names_;
  const NodeCalls& own_;
  std::atomic<bool> stopping_{false};
};

}  // namespace molt::host::cluster
