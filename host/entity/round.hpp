#pragma once

#include "entity/post_queues.hpp"

namespace molt::host::entity {

/// One Batch: the commits that share it, and what follows once it is stored. For the Worker's turn.
class Round {
 public:
  /// `counts` are this member's so far.
  Round(Directory& directory, const Keys& keys, PostQueues& posts, Counts counts, std::size_t items);

  /// False, with the item untouched, if it has to wait for the next round.
  bool try_add(StoreQueue::Item& item);
  /// Likewise, for a post that could not be delivered.
  bool try_add(const Outcome& failure);
  /// Likewise, for another node's cancel.
  bool try_add(const PostId& cancel);
  /// Makes a failed post pending again.
  void revive(Post post);

  /// The keys that cancelled posts may have, where only the store knows.
  [[nodiscard]] std::vector<std::string> doubtful_cancels() const;
  /// Carries out the cancels, given those of these keys that the store has.
  void cancel(std::set<std::string> stored);

  [[nodiscard]] std::size_t size() const noexcept { return items_.size(); }
  /// The counts are then those with these writes.
  std::vector<store::Entry> take_writes();
  [[nodiscard]] const Counts& counts() const noexcept { return counts_; }
  /// The store has them. Returns what other nodes should hear of.
  Posted confirm();
  /// The term of its commits is over.
  void drop();

 private:
  [[nodiscard]] bool try_reserve(std::size_t bytes);
  [[nodiscard]] std::size_t weigh(const Outcome& outcome) const;
  [[nodiscard]] bool is_known(const PostId& id) const;
  void add_record(KeyOwner& owner, Write& write);
  void add_outcome(const Outcome& outcome);
  void remove_failed(const PostId& id);

  Directory& directory_;
  const Keys& keys_;
  PostQueues& posts_;
  Counts counts_;
  std::size_t bytes_ = 0;
  std::vector<store::Entry> writes_;
  std::vector<StoreQueue::Item> items_;
  /// By number.
  std::map<std::uint64_t, Post> posted_;
  std::map<std::uint64_t, PostId> removed_;
  std::set<PostId> cancels_;
  std::vector<PostId> others_cancels_;
  std::set<std::string> set_aside_;
  Posted news_;
  std::uint64_t handled_ = 0;
};

/// Tells an item's owner, or its waiter, that it is stored or never will be.
void finish_item(StoreQueue& queue, const StoreQueue::Item& item, bool is_stored);

}  // namespace molt::host::entity
