#pragma once

#include "entity/deliveries.hpp"
#include "entity/post_window.hpp"

namespace molt::host::entity {

/// The pending posts that are in memory. Each is in one of these.
struct PendingPosts {
  explicit PendingPosts(Directory& directory) noexcept : deliveries(directory) {}

  PostWindow& window_for(PostId id) noexcept { return windows.at(id.due != 0 ? 1 : 0); }

  /// Of those that are due at once, and of the timed ones.
  std::array<PostWindow, 2> windows;
  Deliveries deliveries;
};

/// One Batch: the commits that share it, and what follows once it is stored. For the StoreWorker's turn.
class Round {
 public:
  Round(Directory& directory, const Keys& keys, PendingPosts& pending, Head last, std::size_t items);

  /// False, with the item untouched, if it has to wait for the next round.
  bool try_add(StoreQueue::Item& item);
  /// Likewise, for a post that could not be delivered.
  bool try_add(const Outcome& failure);
  /// Makes a failed post pending again.
  void revive(Post post);

  /// The keys that cancelled posts may have, where only the store knows.
  [[nodiscard]] std::vector<std::string> doubtful_cancels() const;
  /// Carries out the cancels, given those of these keys that the store has.
  void cancel(std::set<std::string> stored);

  [[nodiscard]] std::size_t size() const noexcept { return items_.size(); }
  /// Whether it would change the head alone.
  [[nodiscard]] bool is_empty() const;
  /// Its writes. The head is then the one that they store.
  std::vector<store::Entry> take_writes();
  [[nodiscard]] const Head& head() const noexcept { return head_; }
  /// The store has them.
  void confirm();

 private:
  [[nodiscard]] bool try_reserve(std::size_t bytes);
  [[nodiscard]] std::size_t weigh(const Outcome& outcome) const;
  [[nodiscard]] bool is_known(PostId id) const;
  void add_record(KeyOwner& owner, Write& write);
  void add_outcome(const Outcome& outcome);
  void remove_failed(PostId id);

  Directory& directory_;
  const Keys& keys_;
  PendingPosts& pending_;
  Head head_;
  std::size_t bytes_ = 0;
  std::vector<store::Entry> writes_;
  std::vector<StoreQueue::Item> items_;
  std::map<PostId, Post> posted_;
  std::set<PostId> removed_;
  std::set<std::string> set_aside_;
  std::uint64_t handled_ = 0;
};

}  // namespace molt::host::entity
