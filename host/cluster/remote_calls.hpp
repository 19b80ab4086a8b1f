// The calls of this node that are out on other nodes. Only these can be answered from the wire, and they are what
// fails when a link is lost. A call is tracked by its caller's node, wherever it is forwarded.
//
// Nothing reports that a call has timed out, since that would cost every local call. Instead, whenever the table has
// grown by half, each caller is asked in its own turn which of its calls it still waits for. So the table stays in
// proportion to the calls that are really pending, at a constant cost for each.
#pragma once

#include <boost/container_hash/hash.hpp>
#include <boost/unordered/unordered_flat_map.hpp>
#include <unordered_set>

#include "cluster/links.hpp"
#include "core/router.hpp"

namespace molt::host::cluster {

/// All of it needs the links' mutex held.
class RemoteCalls {
 public:
  RemoteCalls(Router& router, Links& links) noexcept : router_(router), links_(links) {}

  /// A call has been queued for this node.
  void track(const Caller& caller, NodeId node);
  /// False if that call of this node's was not out.
  bool untrack(const Caller& caller) { return calls_.erase({caller.address.id, caller.call}) == 1; }
  [[nodiscard]] std::size_t size() const noexcept { return calls_.size(); }

  /// For a reply or a failure. False if it makes no sense.
  bool receive_answer(const Frame& frame);
  void receive_move(NodeId node, const Frame& frame);
  void lost(NodeId node);

  /// Answers a caller on any node, in the name of this node.
  void fail(const Caller& caller, const Error& error);
  /// Tells a caller on any node whether its request was queued.
  void report(const Caller& caller, molt_status status, const Frame& request);

 private:
  /// The caller's id, and its call.
  using Key = std::pair<ServiceId, std::uint64_t>;
  struct Out {
    NodeId node = 0;
    std::uint64_t serial = 0;
  };

  void sweep();
  void sweep(ServiceId caller, std::vector<std::uint64_t> calls);

  Router& router_;
  Links& links_;
  boost::unordered_flat_map<Key, Out> calls_;
  std::uint64_t last_serial_ = 0;
  std::uint64_t sweep_at_ = 0;
  /// Those whose answer to a sweep is outstanding.
  std::unordered_set<ServiceId> asked_;
};

}  // namespace molt::host::cluster
