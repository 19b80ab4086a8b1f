// From KIND/KEY to its one instance.
//
// Each key that is in use has a line of owners. Only the first may read or write its record, and it stays first until
// its instance is released and its last commit is stored. Requests go to the last. So one that meets an instance on its
// way out starts the next, which is an ordinary service that is still starting: it holds its messages, in order and
// within its limits, and gets its state and its code when it is first.
//
// A sender looks the service up, and pushes outside the lock. If the mailbox refuses it for being closed, it comes back
// with that service's id, which ends that instance's time as the last.
#pragma once

#include <shared_mutex>

#include "core/launcher.hpp"
#include "core/log.hpp"
#include "entity/catalog.hpp"
#include "entity/limits.hpp"
#include "entity/store_queue.hpp"
#include "loader/loader.hpp"

namespace molt::host::entity {

class Entity;

/// Thread-safe.
class Directory final : public NameResolver {
 public:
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
    molt_status status = MOLT_OK;
    std::shared_ptr<Entity> entity;
  };

  Directory(const Parts& given, const EntityOptions& options);

  [[nodiscard]] bool covers(std::string_view name) const noexcept override { return kind_of(name) != nullptr; }
  [[nodiscard]] ServiceId find(std::string_view name) const override;
  Reached reach(std::string_view name, ServiceId gone) override;
  Reached wake(std::string_view name) override;
  [[nodiscard]] molt_status check(std::string_view name) const override;
  [[nodiscard]] std::string explain(molt_status status, std::string_view name) const override;
  [[nodiscard]] std::shared_ptr<Generation> generation_for(std::string_view name) const override;

  /// Null unless the name begins with a kind and a '/'.
  [[nodiscard]] EntityKind* kind_of(std::string_view name) const noexcept;
  [[nodiscard]] const std::vector<std::unique_ptr<EntityKind>>& kinds() const noexcept { return kinds_; }
  /// Whether it is a kind and a key.
  [[nodiscard]] molt_status check_name(std::string_view name) const noexcept;
  /// As reach().
  Found reach_entity(std::string_view name, ServiceId gone = 0);
  /// The names that have an instance.
  [[nodiscard]] std::vector<std::string> live(std::string_view prefix) const;

  /// Stops the key's instance, and then removes its record. The answer is whether it had one.
  void erase(std::string_view name, const Caller& caller);
  /// Starts no more instances.
  void close(std::string cause);
  void kill_all();

  // For owners

  /// Requests go to another instance from now on.
  void leave(const Entity& entity);
  /// The same, if `condition()` holds while no wake() can come in between.
  bool leave_if(const Entity& entity, const std::function<bool()>& condition);
  /// The key passes to the next.
  void release(const KeyOwner& owner);

  const Parts parts;
  const Limits limits;
  const std::uint64_t max_posts;

 private:
  struct Line {
    /// Of the latest instance.
    ServiceId service = 0;
    /// The same, if it takes requests.
    Entity* open = nullptr;
    std::vector<std::shared_ptr<KeyOwner>> owners;
  };

  /// These need the mutex.
  [[nodiscard]] molt_status check_locked(std::string_view name) const;
  Found reach_locked(std::string_view name, ServiceId gone);
  void enter(const std::shared_ptr<KeyOwner>& owner);

  std::vector<std::unique_ptr<EntityKind>> kinds_;
  const std::uint64_t max_entities_;
  mutable std::shared_mutex mutex_;
  StringMap<Line> lines_;
  std::uint64_t owners_ = 0;
  std::string closed_for_;
};

}  // namespace molt::host::entity
