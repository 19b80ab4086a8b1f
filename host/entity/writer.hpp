// The one writer of a node's entities.
//
// One Batch is under way at a time, with all the commits that have come in during the last. So the store always holds
// each entity as of one of its commits, with exactly the posts that it had made and handled by then.
//
// The same loop keeps the Ownership and reads pending posts, between two Batches, and so never sees one half way. Loads
// go on beside it: a key is loaded only when none of its commits is under way.
#pragma once

#include "entity/ownership.hpp"
#include "entity/round.hpp"

namespace molt::host::entity {

/// For the Worker's turn.
class Writer {
 public:
  struct Hooks {
    /// As ReleaseCheck::settle.
    std::function<bool()> settle;
    /// Takes what has been stored for other nodes' shards.
    std::function<void(Posted)> tell_owners;
  };

  Writer(molt::Service& worker, Directory& directory, StoreCalls& store, Ownership& ownership, PostQueues& posts,
         Hooks hooks) noexcept
      : worker_(worker),
        directory_(directory),
        queue_(directory.parts.queue),
        store_(store),
        ownership_(ownership),
        posts_(posts),
        hooks_(std::move(hooks)) {}

  /// It never ends.
  Task<> run();
  /// For each Wake.
  void wake();
  /// Until every commit so far is stored. Throws if some never will be.
  Task<> flush();
  /// Makes the failed posts to this node's shards pending again, and returns their number.
  Task<std::uint64_t> retry();

 private:
  struct Retry {
    Condition done;
    std::optional<std::string> after;
    std::uint64_t count = 0;
  };

  Task<> load_from(std::shared_ptr<KeyOwner> owner);
  Task<bool> gather();
  [[nodiscard]] bool has_writes() const;
  Task<> write();
  Task<std::set<std::string>> find_stored(std::vector<std::string> wanted);
  /// True after the last page.
  Task<bool> revive_page(Retry& retry, Round& round);
  /// How long there is nothing to do.
  [[nodiscard]] Nanos idle_time() const;

  molt::Service& worker_;
  Directory& directory_;
  StoreQueue& queue_;
  StoreCalls& store_;
  Ownership& ownership_;
  PostQueues& posts_;
  const Hooks hooks_;

  StoreQueue::Work work_;
  std::deque<Retry*> retries_;
  Condition work_came_;
  std::size_t expected_items_ = 0;
  std::size_t loaders_ = 0;
  Nanos sweep_at_ = 0;
};

}  // namespace molt::host::entity
