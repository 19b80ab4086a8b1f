// Which shards are this node's. The store alone decides that: NATS only carries the news faster.
//
// The head names each shard's owner by its epoch. A shard changes hands in two ways, each one Batch that expects the
// head: its owner gives it away once nothing of it is live or unsaved, or another member fences the owner.
//
// Every Batch of a member expects its lease record, and writes the next. That makes for three things.
//   - A Batch that has failed or timed out may have been applied, or may yet be. The very same one is sent again until
//     the record shows it, and so it is applied once.
//   - To fence a member is to delete its record, after which it can save nothing, however late it wakes. It then
//     ends its instances, and joins again under a new epoch.
//   - A member lets effects out for one lease from the moment that it sent its last Batch. Others fence it only
//     when they have seen that record unchanged for longer, and expect it so. Each goes by its own steady clock.
//
// Time in which a node could not read the store does not count against the others, so an outage of the store fences
// nobody. A member whose next Batch is then applied knows that nobody has had its shards, and its instances go on.
//
// A node without a cluster has no lease. It is fenced at once by whoever opens its store next, and then stops for good.
#pragma once

#include "entity/store_calls.hpp"

namespace molt::host::entity {

/// For the Worker's turn. Only one of its coroutines may run at a time.
class Ownership {
 public:
  class Listener {
   public:
    virtual ~Listener() = default;
    /// How this node runs a kind just now.
    virtual Hosting describe(const EntityKind& kind) = 0;
    /// The head, or which shards are owned, has changed. With `has_orphans`, posts may be in the store that nobody has
    /// told this node of.
    virtual void head_changed(bool has_orphans) = 0;
    /// This node has written the head, or its lease has come back.
    virtual void has_news() = 0;
  };

  Ownership(StoreCalls& store, Directory& directory, Listener& listener, std::string identity);

  /// Reads the lease records, and the head and the schemas if they have changed.
  Task<> read();
  /// Reads. Then joins, fences, passes offered shards on, and stores schemas, as far as needed.
  Task<> update();
  /// The steady time at which update() is due.
  [[nodiscard]] Nanos next_update() const;
  /// Has the next update() read.
  void refresh();

  /// False if this node has been fenced. `counts` are this member's own, with those writes.
  Task<bool> commit(std::vector<store::Entry> writes, Counts counts);
  /// The steady time from which a commit is wanted even without writes.
  [[nodiscard]] Nanos next_renewal() const noexcept;

  void offer(Shard& shard);
  /// The next update() gives all shards up.
  void leave();
  /// Runs no entities from now on.
  void give_up(const std::string& cause);

  [[nodiscard]] const Head& head() const noexcept { return head_; }
  /// 0 while it is no member.
  [[nodiscard]] Epoch epoch() const noexcept { return epoch_; }
  [[nodiscard]] const Counts& counts() const noexcept { return record_.counts; }
  /// Null if it has none.
  [[nodiscard]] const Member* owner_of(const Shard& shard) const;
  /// Whether this node has seen that one renew its lease, which it does in no mere copy of its store.
  [[nodiscard]] bool has_seen_renewal(Epoch epoch) const;
  /// When the latest read began.
  [[nodiscard]] Nanos read_at() const noexcept { return read_at_; }
  [[nodiscard]] bool is_over() const noexcept { return is_over_; }

  /// What the next update() is to say of this node.
  bool is_draining = false;
  bool is_cut_off = false;

 private:
  /// Another member's lease record.
  struct Sighting {
    Value record;
    Nanos unchanged_since = 0;
    bool has_expired = false;
    bool has_changed = false;
  };

  Task<> read_head();
  void watch_leases(const std::map<std::string, Value>& records, Nanos began);
  void adopt(Head next);
  void publish_counts(const Counts& own);

  [[nodiscard]] bool has_strangers();
  [[nodiscard]] bool is_short_of_numbers() const noexcept;
  Member describe_self();
  /// False on a conflict.
  Task<bool> change_head();
  void pass_on_offered(Head& next, const std::vector<Shard*>& offered) const;

  /// False on a conflict, and if this node has been fenced.
  Task<bool> write(store::Batch batch, std::string key, std::optional<LeaseRecord> record);
  void lose();
  void drop_shards();

  StoreCalls& store_;
  Directory& directory_;
  const Directory::Parts& parts_;
  Listener& listener_;
  const std::string identity_;
  const std::uint64_t writer_;

  Head head_;
  Value stored_head_;
  std::optional<std::uint64_t> schemas_version_;
  std::map<Epoch, Sighting> sightings_;
  /// Of all but this member.
  Counts others_counts_;

  Epoch epoch_ = 0;
  std::string lease_key_;
  LeaseRecord record_;
  Value stored_record_;
  std::uint64_t first_post_ = 0;
  std::vector<Shard*> offered_;

  Nanos read_at_ = 0;
  Nanos renewed_at_ = 0;
  bool must_read_ = true;
  bool is_leaving_ = false;
  bool is_over_ = false;
};

std::uint64_t random_number();

}  // namespace molt::host::entity
