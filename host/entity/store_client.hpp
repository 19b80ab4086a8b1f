#pragma once

#include "entity/directory.hpp"

namespace molt::host::entity {

/// Reads the store, and asks the Worker. It blocks, and so is for threads that are not workers. Whatever fails throws.
class StoreClient {
 public:
  StoreClient(Directory& directory, const Keys& keys) noexcept : directory_(directory), keys_(keys) {}

  [[nodiscard]] const Keys& keys() const noexcept { return keys_; }
  Value get(std::string key);
  /// False if the key has a value.
  bool create(const std::string& key, Value value);
  /// In the order of their keys, for as long as `visit` returns true.
  void scan(std::string prefix, const std::function<bool(const store::Entry&)>& visit);

  /// Has `ask` pass a caller on to something that waits for the store, and returns the answer.
  std::string await(const std::function<void(const Caller&)>& ask, Nanos timeout);
  template <class M>
  ReplyOf<M> ask_worker(const M& message, Nanos timeout) {
    Router& router = directory_.parts.router;
    const molt_target worker{router.address_of(directory_.parts.queue.worker()), {}};
    const std::string reply =
        await([&](const Caller& caller) { router.call(worker, detail::type_of<M>(), detail::encode(message), caller); },
              timeout);
    if constexpr (!std::is_void_v<ReplyOf<M>>) return detail::decode<ReplyOf<M>>(reply);
  }
  /// Until every commit so far is stored.
  void flush(Nanos timeout) { ask_worker(FlushStore{}, timeout); }

  /// Sends the request for each entity of a kind that is stored in one of these schemas, some at a time. `then` gets
  /// their number, and those that have failed to start.
  void start_stored(const EntityKind& kind, const std::set<SchemaId>& schemas, StartEntities request,
                    const std::function<void(std::size_t, const std::vector<Obstacle>&)>& then);

 private:
  template <class M>
  ReplyOf<M> call(const M& message);

  Directory& directory_;
  const Keys& keys_;
};

}  // namespace molt::host::entity
