// What a node's Worker is asked.
#pragma once

#include <map>
#include <molt/value.hpp>

#include "base/clock.hpp"

namespace molt::host::entity {

// By its own node

/// Look at the StoreQueue.
struct Wake {};
MOLT_MESSAGE(Wake)

/// Look at the Routes.
struct SendHeld {};
MOLT_MESSAGE(SendHeld)

/// Answered once each linked node has said what it serves, or after a moment.
struct AwaitPeers {};
MOLT_MESSAGE(AwaitPeers)

/// Reads the store, and changes nothing.
struct OpenStore {};
MOLT_MESSAGE(OpenStore)

/// Begins to run entities.
struct JoinStore {};
MOLT_MESSAGE(JoinStore)

/// Answered once every commit so far is stored, and the counts are up to date.
struct FlushStore {};
MOLT_MESSAGE(FlushStore)

/// Gives up all shards for good, whatever is live.
struct LeaveStore {};
MOLT_MESSAGE(LeaveStore)

/// An entity, and what is wrong with it.
struct Obstacle {
  std::string entity;
  std::string cause;
};
MOLT_STRUCT(Obstacle, entity, cause)

struct DrainReport {
  std::uint64_t moved = 0;
  /// What is left.
  std::uint64_t shards = 0;
  std::uint64_t live = 0;
  /// Why the first of those shards is.
  std::string cause;
  /// The first of those entities, beginning with those that keep others back.
  std::vector<Obstacle> left;
};
MOLT_STRUCT(DrainReport, moved, shards, live, cause, left)

struct DrainNode {
  Nanos timeout = 0;
  /// It waits for nothing that the stop will end anyway. Other nodes then hold their requests for what is left.
  bool is_stopping = false;
  using Reply = DrainReport;
};
MOLT_MESSAGE(DrainNode, timeout, is_stopping)

/// The reply has the name of each shard's owner, or is empty where it has none.
struct ListOwners {
  std::string kind;
  using Reply = std::vector<std::string>;
};
MOLT_MESSAGE(ListOwners, kind)

// By any node

/// Makes the failed posts to the receiver's shards pending again. The reply is their number.
struct RetryPosts {
  bool on_all_nodes = false;
  using Reply = std::uint64_t;
};
MOLT_MESSAGE(RetryPosts, on_all_nodes)

/// Starts those of these entities that the receiver serves. The reply has those that have failed to.
struct StartEntities {
  std::vector<std::string> names;
  /// The version of the head to wait for.
  std::uint64_t version = 0;
  /// Also stores each in its build's schema.
  bool migrates = false;
  bool on_all_nodes = false;
  using Reply = std::vector<Obstacle>;
};
MOLT_MESSAGE(StartEntities, names, version, migrates, on_all_nodes)

// By other nodes

/// All that the sender serves. The reply follows the last request that the receiver sends it for any other shard.
struct Serving {
  /// The identity of its store, and since when that has been the cluster's, by the wall clock. Empty and 0 if it runs
  /// no entities.
  std::string store;
  Nanos since = 0;
  bool has_lease = false;
  /// Of the head, as far as it knows.
  std::uint64_t version = 0;
  /// For each kind that it declares, a bit for each shard.
  std::map<std::string, Bytes> shards;
};
MOLT_MESSAGE(Serving, store, since, has_lease, version, shards)

/// The sender has stored posts and cancels for shards that are the receiver's in that version of the head.
struct Posted {
  std::uint64_t version = 0;
  /// The earliest of each queue.
  std::vector<PostId> posts;
  std::vector<PostId> cancels;
};
MOLT_MESSAGE(Posted, version, posts, cancels)

}  // namespace molt::host::entity
