// Watches across nodes, from both ends. A watch of `name@*` may have both on this node.
#pragma once

#include "cluster/global_names.hpp"

namespace molt::host::cluster {

class RemoteWatches {
 public:
  RemoteWatches(Router& router, Links& links, GlobalNames& names) noexcept
      : router_(router), links_(links), names_(names) {}

  // As in Remote. These take the links' mutex.

  void watch(ServiceId watcher, const molt_target& target);
  void unwatch(ServiceId watcher, const molt_target& target);
  void watcher_ended(ServiceId watcher);

  // These need it held.

  /// For a watch, an unwatch or an exit.
  void receive(NodeId node, const Frame& frame);
  void lost(NodeId node);

 private:
  /// The node at the other end, and the watcher's token.
  using Key = std::pair<NodeId, std::uint64_t>;

  /// One that a service of this node has asked for.
  struct Watch {
    ServiceId watcher = 0;
    /// As it was written.
    std::string target;
    molt_address service{};
  };

  void end_watch(Key watch, molt_address service, std::string_view failure);
  void cancel_watch(Key watch);

  void serve_watch(NodeId node, const Frame& frame);
  void drop_served(Key watch);
  void ended(ServiceId service, std::string_view failure);
  void report_exit(Key watch, molt_address service, std::string_view failure);

  Router& router_;
  Links& links_;
  GlobalNames& names_;

  std::uint64_t last_token_ = 0;
  std::map<Key, Watch> watches_;
  std::map<std::pair<ServiceId, std::string>, Key> watches_by_target_;

  /// The watches that are kept on this node's services, by watchers on any node.
  std::map<Key, ServiceId> served_;
  /// A service stays here until it ends, so that it is asked only once to tell of that.
  std::unordered_map<ServiceId, std::set<Key>> served_by_service_;
};

}  // namespace molt::host::cluster
