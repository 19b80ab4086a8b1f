#pragma once

#include <deque>
#include <molt/sync.hpp>
#include <mutex>
#include <unordered_set>

#include "core/router.hpp"
#include "entity/key_owner.hpp"
#include "entity/worker_messages.hpp"

namespace molt::host::entity {

/// What entities want of the Worker, and what anyone may know of its work. Thread-safe.
class StoreQueue {
 public:
  /// A key's commits, or else someone who waits for all that is ahead to be stored.
  struct Item {
    std::shared_ptr<KeyOwner> owner;
    Write write;
    Condition* waiter = nullptr;
  };

  /// An instance that has been given posts has ended, and all its commits are stored.
  struct Ending {
    std::shared_ptr<KeyOwner> instance;
    /// Why it did not start.
    std::optional<Error> failure;
  };

  /// All but the loads.
  struct Work {
    std::deque<Item> items;
    std::vector<Ending> endings;
  };

  enum class Side : std::uint8_t { reads, writes };

  StoreQueue(Router& router, std::string store) : router_(router), store_(std::move(store)) {}

  void set_worker(ServiceId worker) noexcept { worker_ = worker; }

  void load(std::shared_ptr<KeyOwner> owner);
  /// It joins what the owner has queued already.
  void write(KeyOwner& owner, Write write);
  void note_end(Ending ending);
  void wake();
  template <class M>
  void tell_worker(const M& message) {
    if (const ServiceId id = worker_)
      router_.post(id, {.type = detail::type_of<M>()}, detail::encode(message), Mailbox::Limits::ignore);
  }
  [[nodiscard]] ServiceId worker() const noexcept { return worker_; }

  /// Whether a post in a mailbox is still to be handled.
  [[nodiscard]] bool is_wanted(std::uint64_t post) const;
  /// "the store 'x'", and what is wrong with it.
  [[nodiscard]] std::string describe_trouble(Side side) const;
  [[nodiscard]] bool has_trouble() const;
  [[nodiscard]] const std::string& store() const noexcept { return store_; }

  /// Those that are not stored yet included. Other nodes' are counted late.
  [[nodiscard]] std::uint64_t pending_posts() const noexcept {
    return static_cast<std::uint64_t>(std::max<std::int64_t>(stored_posts, 0)) + unsaved_posts;
  }
  /// This node runs no entities until it is restarted, and the trouble of its writes says why.
  [[nodiscard]] bool has_given_up() const noexcept { return has_given_up_; }

  // For the Worker

  void flush(Condition& waiter);
  void give_up() noexcept { has_given_up_ = true; }
  /// Null if there is none.
  std::shared_ptr<KeyOwner> take_load();
  /// Appends to `work`. It takes no more items while some are left, so that commits wait here, where they merge.
  void take(Work& work);
  [[nodiscard]] std::size_t count_items() const;
  /// False if there is work. After true, the next work sends a Wake.
  bool try_sleep();
  /// Empty for none. Returns whether that is news.
  bool set_trouble(Side side, std::string trouble);
  void set_delivering(std::uint64_t post, bool is_delivering);
  void forget_cancel(std::uint64_t post);

  std::atomic<std::uint64_t> next_post{1};
  std::atomic<std::int64_t> stored_posts{0};
  std::atomic<std::uint64_t> unsaved_posts{0};
  std::atomic<std::uint64_t> failed_posts{0};
  std::atomic<std::uint64_t> handled_posts{0};
  std::atomic<std::uint64_t> commits{0};
  /// Requests that were held for a shard, and then found nobody.
  std::atomic<std::uint64_t> undelivered{0};
  /// From a shutdown on, posts stay in the store.
  std::atomic<bool> holds_posts{false};

 private:
  /// Unlocks.
  void wake_if_asleep(std::unique_lock<std::mutex>& lock);

  Router& router_;
  const std::string store_;
  std::atomic<ServiceId> worker_{0};
  std::atomic<bool> has_given_up_{false};

  mutable std::mutex mutex_;
  std::deque<std::shared_ptr<KeyOwner>> loads_;
  /// The items' writes are still with their owners.
  Work work_;
  bool is_asleep_ = false;
  bool is_woken_ = false;
  std::array<std::string, 2> trouble_;
  std::unordered_set<std::uint64_t> delivering_;
  /// Those whose cancel is committed, but not stored yet.
  std::unordered_multiset<std::uint64_t> cancelled_;
};

}  // namespace molt::host::entity
