#pragma once

#include <molt/service.hpp>

#include "entity/directory.hpp"

namespace molt::host::entity {

/// The Workers of the nodes that this one is linked to: what each says that it serves, and what each has been told. A
/// node of a release without entities has none. For the Worker's turn.
class Peers {
 public:
  struct Peer {
    Address worker;
    /// The serial of the latest announcement that it has answered.
    std::uint64_t acknowledged = 0;
    bool must_be_told = false;
    /// Nothing until it has spoken.
    std::optional<Serving> said;
    /// When it last said that it had a lease, having had none.
    Nanos leased_at = 0;
  };

  /// `changed` is woken by each answer.
  Peers(molt::Service& worker, Directory& directory, Condition& changed) noexcept
      : worker_(worker), directory_(directory), changed_(changed) {}

  void take(const PeerNews& news);
  /// Sets the routes.
  void take(NodeId node, Serving serving);

  /// Tells each which shards are open here.
  void announce();
  /// That of the next announcement.
  [[nodiscard]] std::uint64_t next_serial() const noexcept { return serial_ + 1; }
  [[nodiscard]] bool have_acknowledged(std::uint64_t serial) const;
  /// Tells those again whom an announcement has not reached. Returns whether there were any.
  bool repeat();

  [[nodiscard]] const std::map<NodeId, Peer>& all() const noexcept { return peers_; }
  /// Whether it is linked, and has said so.
  [[nodiscard]] bool has_lease(NodeId node) const;
  /// Nobody if there is no link.
  [[nodiscard]] Address worker_of(NodeId node) const;

  /// What is announced, less the shards.
  Serving own;
  /// It announces no shard and no lease, since this node is about to stop.
  bool is_hidden = false;

 private:
  [[nodiscard]] Serving describe() const;
  Task<> tell(NodeId node, Serving serving);
  /// After a change to what this one serves.
  void set_routes(NodeId node);

  molt::Service& worker_;
  Directory& directory_;
  Condition& changed_;
  std::map<NodeId, Peer> peers_;
  std::uint64_t serial_ = 0;
};

}  // namespace molt::host::entity
