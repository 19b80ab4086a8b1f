// Of two stores in one cluster, the one that has served it for longer stays, and the other's nodes give up.
//
// A copy of a store has its identity. It is known by a node that says that it has a lease, and is no member here: it
// has joined after the copy was made, or its lease has run out in the copy. For a moment, a node that was frozen and
// has been fenced looks the same. So this node only stops serving at first, and gives up if that outlasts the other's
// link.
#pragma once

#include "entity/ownership.hpp"
#include "entity/peers.hpp"

namespace molt::host::entity {

/// For the Worker's turn.
class Rivals {
 public:
  Rivals(const Directory& directory, Ownership& ownership, Peers& peers) noexcept
      : directory_(directory), ownership_(ownership), peers_(peers) {}

  /// Once the head is read, and before this node serves: sets since when it does.
  void begin();
  /// Whether a node seems to have another store, which goes before this one's.
  [[nodiscard]] bool has_senior() const { return find_senior() != nullptr; }
  /// The same, but gives up if that is certain. Call it at least ten times in a lease.
  bool step();

 private:
  /// 0 if that node is no member.
  [[nodiscard]] Epoch epoch_of(NodeId node) const;
  [[nodiscard]] const Serving* find_senior() const;

  const Directory& directory_;
  Ownership& ownership_;
  Peers& peers_;
  Nanos stepped_at_ = 0;
  Nanos doubted_for_ = 0;
};

}  // namespace molt::host::entity
