#pragma once

#include "core/jobs.hpp"
#include "entity/directory.hpp"

namespace molt::host::entity {

/// Reads the store, and waits for the StoreWorker. It blocks, and so is for threads that are not workers. Whatever
/// fails throws.
class StoreClient {
 public:
  using Entities = std::vector<std::shared_ptr<Entity>>;

  StoreClient(Directory& directory, const Keys& keys, Jobs& jobs) noexcept
      : directory_(directory), keys_(keys), jobs_(jobs) {}

  [[nodiscard]] const Keys& keys() const noexcept { return keys_; }
  Value get(std::string key);
  /// In the order of their keys, for as long as `visit` returns true.
  void scan(std::string prefix, const std::function<bool(const store::Entry&)>& visit);

  /// Has `ask` pass a caller to the StoreWorker, and returns the answer.
  std::string await(const std::function<void(const Caller&)>& ask, Nanos timeout);
  /// Until every commit so far is stored.
  void flush(Nanos timeout);

  /// Starts each entity of a kind that is stored in one of these schemas. `then` gets them some at a time, when they
  /// have started or failed to.
  void wake_stored(const EntityKind& kind, const std::set<SchemaId>& schemas,
                   const std::function<void(const Entities&)>& then);

 private:
  template <class M>
  ReplyOf<M> call(const M& message);
  void await_starts(const Entities& entities);

  Directory& directory_;
  const Keys& keys_;
  Jobs& jobs_;
};

}  // namespace molt::host::entity
