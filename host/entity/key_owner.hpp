#pragma once

#include <memory>

#include "entity/records.hpp"

namespace molt::host::entity {

/// What has become of a post that an entity was given.
struct Outcome {
  std::uint64_t post = 0;
  /// Empty if it was handled.
  std::string error;
  /// The error was none of its making, so it is to be delivered again.
  bool again = false;
};

/// One or more of a key's commits. They go into one Batch.
struct Write {
  [[nodiscard]] bool has_posts() const noexcept { return !posts.empty() || !cancels.empty() || !outcomes.empty(); }

  /// Of the latest of them.
  std::uint64_t commit = 0;
  /// Nothing leaves the stored one as it is, and null erases it.
  std::optional<Value> record;
  SchemaId schema = 0;
  std::vector<Post> posts;
  std::vector<PostId> cancels;
  std::vector<Outcome> outcomes;
};

/// Who may read and write a key's record: an instance, or an `erase`. A key has one owner at a time: see Directory.
class KeyOwner : public std::enable_shared_from_this<KeyOwner> {
 public:
  KeyOwner(Shard& own_shard, std::string_view own_name, std::uint64_t own_term)
      : shard(own_shard), kind(*own_shard.kind), full_name(own_name), term(own_term) {}
  virtual ~KeyOwner() = default;

  /// Any thread: it has the key now, and its record is about to be read.
  virtual void begin() {}
  /// Any thread: it has ended, and needs no record any more.
  [[nodiscard]] virtual bool is_over() const { return false; }
  /// These three are for the Worker's turn. The value is null if the key has no record.
  virtual void loaded(Result<Value> value) = 0;
  virtual void saved(std::uint64_t commit) = 0;
  /// Its term is over, and that commit may or may not be stored.
  virtual void dropped(std::uint64_t commit) = 0;

  Shard& shard;
  EntityKind& kind;
  /// KIND/KEY
  const std::string full_name;
  /// The Directory's, when it was made.
  const std::uint64_t term;
  /// The Worker's: what the store has for the key, or 0.
  SchemaId stored_schema = 0;
  /// Under the StoreQueue's mutex.
  std::optional<Write> queued;
};

}  // namespace molt::host::entity
