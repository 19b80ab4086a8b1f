// From KIND/KEY to its one instance on this node.
//
// Each key that is in use has a line of owners. Only the first may read or write its record, and it stays first until
// its instance is released and its last commit is stored. Requests go to the last. So one that meets an instance on its
// way out starts the next, which is an ordinary service that is still starting: it holds its messages, in order and
// within its limits, and gets its state and its code when it is first.
//
// A sender looks the service up, and pushes outside the lock. If the mailbox refuses it for being closed, it comes back
// with that service's id, which ends that instance's time as the last. One that starts an instance pushes under the
// lock, or a start that fails at once would leave it nobody to hear the cause from.
//
// A line begins only under the lock, and with its shard's access checked there. So a shard that seal() has found empty
// stays so.
#pragma once

#include <shared_mutex>

#include "core/launcher.hpp"
#include "core/log.hpp"
#include "entity/catalog.hpp"
#include "entity/kinds.hpp"
#include "entity/limits.hpp"
#include "entity/store_queue.hpp"
#include "loader/loader.hpp"

namespace molt::host::entity {

class Entity;

/// Thread-safe. Whatever takes a name needs one of a known kind, but for check_name() and explain().
class Directory {
 public:
  using Reached = NameResolver::Reached;

  /// What it and its entities use.
  struct Parts {
    Router& router;
    Launcher& launcher;
    Loader& loader;
    Log& log;
    const Clock& clock;
    Catalog& catalog;
    StoreQueue& queue;
  };

  struct Found {
    /// MOLT_UNREACHABLE if the key is not served here just now.
    molt_status status = MOLT_OK;
    std::shared_ptr<Entity> entity;
  };

  /// Who asks for an instance.
  enum class Asker : std::uint8_t {
    local,
    /// One whose request may pass those that are held for the shard.
    ahead,
    /// The same, and also while the shard is closing.
    late,
  };

  Directory(const Parts& given, EntityOptions own_options);

  /// These are as a NameResolver's.
  [[nodiscard]] ServiceId find(std::string_view name) const;
  Reached reach(std::string_view name, ServiceId gone, Asker asker = Asker::local);
  Reached wake(std::string_view name);
  [[nodiscard]] molt_status check(std::string_view name) const;
  [[nodiscard]] std::string explain(molt_status status, std::string_view name) const;

  /// Whether it is a kind and a key.
  [[nodiscard]] molt_status check_name(std::string_view name) const noexcept;
  Found reach_entity(std::string_view name, ServiceId gone, Asker asker);
  /// The names that have an instance.
  [[nodiscard]] std::vector<std::string> live(const EntityKind& kind, std::string_view prefix) const;
  /// The instances that take requests.
  [[nodiscard]] std::vector<std::shared_ptr<Entity>> instances(const Shard& shard) const;
  /// The keys that are in use.
  [[nodiscard]] std::size_t count_keys(const Shard& shard) const;

  /// Stops the key's instance, and then removes its record. The answer is whether it had one.
  void erase(std::string_view name, const Caller& caller);
  /// Starts no more instances.
  void close(std::string cause);
  /// Ends a shard's access, unless one of its keys is in use. Returns whether it did.
  bool seal(Shard& shard);
  /// Kills every instance, and lets none of their effects out or commits in from now on.
  void end_term();

  [[nodiscard]] bool is_clustered() const noexcept { return options.lease != 0; }
  [[nodiscard]] std::uint64_t term() const noexcept { return term_; }
  [[nodiscard]] bool has_lease() const noexcept { return !is_clustered() || parts.clock.steady() < lease_end; }

  // For owners

  /// Requests go to another instance from now on.
  void leave(const Entity& entity);
  /// The same, if `condition()` holds while no wake() can come in between.
  bool leave_if(const Entity& entity, const std::function<bool()>& condition);
  /// The key passes to the next.
  void release(const KeyOwner& owner);

  const Parts parts;
  const EntityOptions options;
  const Limits limits;
  Kinds kinds{options.kinds};
  /// In a cluster: the steady time until which no other node can take this one's shards.
  std::atomic<Nanos> lease_end{0};

 private:
  struct Line {
    /// Of the latest instance.
    ServiceId service = 0;
    /// That instance, for as long as it takes requests.
    Entity* open = nullptr;
    std::vector<std::shared_ptr<KeyOwner>> owners;
  };

  /// These need the mutex.
  [[nodiscard]] molt_status check_locked(std::string_view name) const;
  Found reach_locked(std::string_view name, ServiceId gone, Asker asker);
  Line& enter(const std::shared_ptr<KeyOwner>& owner);

  mutable std::shared_mutex mutex_;
  /// By the id of a declared kind's shard.
  std::vector<StringMap<Line>> lines_{options.kinds.size() * shard_count};
  std::uint64_t owners_ = 0;
  std::atomic<std::uint64_t> term_{0};
  std::string closed_for_;
};

}  // namespace molt::host::entity
