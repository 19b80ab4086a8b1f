// The posts that are due, from their delivery until the commit that removes them is stored.
//
// A receiver's posts go to one instance at a time, in order. If that one takes no more, the rest wait until it has
// answered all that it has, or has ended and its last commit is stored. Only then is it known which of them it has
// handled; the others go to the next instance, ahead of the rest.
#pragma once

#include "entity/entity.hpp"

namespace molt::host::entity {

/// For the Worker's turn.
class Deliveries {
 public:
  explicit Deliveries(Directory& directory) noexcept : directory_(directory) {}

  [[nodiscard]] bool has_room() const noexcept;
  void add(Post post, const Shard& shard);
  /// Null if it is not here.
  [[nodiscard]] const Post* find(std::uint64_t number) const;
  /// Its removal has been stored.
  void remove(std::uint64_t number);
  /// Forgets those to shards that are no longer owned.
  void drop_others();
  /// Its handler was lost, through no fault of the post as far as anyone knows.
  void repeat(std::uint64_t number, const std::string& cause);
  void instance_ended(const StoreQueue::Ending& ending);

  /// Gives receivers what they can take.
  void send();
  /// Some receiver could not be started, so send() is worth another try soon.
  [[nodiscard]] bool is_stalled() const noexcept { return !ready_.empty(); }

  /// Those that cannot be delivered. They stay here until they are removed.
  std::vector<Outcome> failures;

 private:
  struct Delivery {
    Post post;
    const Shard* shard = nullptr;
    /// In the order of arrival here.
    std::uint64_t place = 0;
    int losses = 0;
  };
  using Queue = std::map<std::uint64_t, Delivery*>;

  struct Receiver {
    /// The one that has `sent`.
    std::shared_ptr<Entity> instance;
    Queue sent;
    Queue unsent;
    std::size_t sent_bytes = 0;
    bool is_ready = false;
  };
  using Entry = StringMap<Receiver>::value_type;

  /// False if no instance can be started just now.
  bool send_to(const std::string& name, Receiver& receiver);
  /// Takes it out of its receiver's queues. False if it was in neither.
  bool withdraw(const Delivery& delivery);
  void make_ready(Entry& entry);
  void fail(const Delivery& delivery, std::string cause);

  Directory& directory_;
  std::unordered_map<std::uint64_t, Delivery> by_number_;
  StringMap<Receiver> receivers_;
  /// The receivers that may have something to be sent, or nothing left.
  std::vector<Entry*> ready_;
  std::uint64_t last_place_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace molt::host::entity
