#pragma once

#include "cluster/links.hpp"
#include "core/router.hpp"
#include "groups/directory.hpp"

namespace molt::host::cluster {

/// A node, and within it an id or else a name.
struct Destination {
  molt_address address{};
  std::string_view name;
};

/// The service of this node that a frame is for, or 0. A frame's name is a plain one, or an entity's.
inline ServiceId receiver_of(const Frame& frame, const Router& router) {
  return frame.name.empty() ? frame.to : router.resolve(frame.name);
}

/// Gives that service a request. An entity is started for it.
inline molt_status post_request(const Frame& frame, Router& router, const Envelope& message, std::string_view payload) {
  if (NameResolver* resolver = router.resolver_of(frame.name)) return resolver->receive(frame.name, message, payload);
  return router.post(receiver_of(frame, router), message, payload).status;
}

/// Finds where a remote target is, and keeps every node's Directory of `name@*` up to date with this node's services.
class GlobalNames {
 public:
  GlobalNames(const Router& router, Links& links) noexcept : router_(router), links_(links) {}

  // These take the links' mutex.

  /// Has a service of this node answer to `name@*`. False if there are too many such.
  bool offer(std::string_view name, ServiceId service, std::uint64_t revision);
  void withdraw(std::string_view name, ServiceId service);
  void withdraw_all(ServiceId service);
  [[nodiscard]] std::vector<Address> all_named(std::string_view name);
  [[nodiscard]] std::optional<Directory::Listing> holder(std::string_view name);
  /// Of every holder that this node has heard of, its own included.
  [[nodiscard]] Revisions revisions();
  /// Where a message to this target would go now. Throws if nowhere.
  Destination find(const molt_target& target);

  // These need it held.

  molt_status locate(const molt_target& target, Destination& found, Directory::Turn turn = Directory::Turn::take);
  void linked(NodeId node);
  void lost(NodeId node);
  /// For an offer or a withdrawal. False if it makes no sense.
  bool receive(NodeId node, const Frame& frame);

 private:
  const Router& router_;
  Links& links_;
  Directory directory_;
};

}  // namespace molt::host::cluster
