#pragma once

#include "entities/vault.hpp"
#include "support/world.hpp"

namespace molt::test {

inline fs::path vault_build(const std::string& build) { return fixture("vault_" + build, "vault"); }

/// Vaults on the test kit's clock, with a store that the test can hold up or break.
struct Vaults : World {
  using Fate = detail::MemoryStore::Fate;

  explicit Vaults(testing::Entity kind = {}, std::uint64_t seed = 0, const std::function<void(Vaults&)>& prepare = {})
      : World(seed, {(kind.module = "vault", kind)}), witness(stand_in("witness")) {
    install(vault_build("first"));
    if (prepare) prepare(*this);
    entities.start();
    advance(0);
  }

  template <class M>
  ReplyOf<M> ask(const std::string& key, const M& message) {
    const std::string reply = call("vault/" + key, message).value();
    if constexpr (!std::is_void_v<ReplyOf<M>>) return detail::decode<ReplyOf<M>>(reply);
  }
  /// "code: cause" of a call that gets this long for its answer.
  template <class M>
  std::string error(const std::string& name, const M& message, std::chrono::nanoseconds timeout = 10s) {
    const Result<std::string> reply =
        core.router.call_and_wait(*Target(name).raw(), detail::type_of<M>(), detail::encode(message), timeout.count());
    return reply ? "(it succeeded)" : reply.error().what();
  }
  /// A call that the test does not wait for.
  template <class M>
  std::unique_ptr<host::HostCalls::Call> begin(const std::string& key, const M& message) {
    auto pending = std::make_unique<host::HostCalls::Call>(core.router.host_calls());
    core.router.call(*Target("vault/" + key).raw(), detail::type_of<M>(), detail::encode(message), pending->caller());
    return pending;
  }

  vault::Books books(const std::string& key) { return ask(key, vault::Read{}); }
  bool is_live(const std::string& key) { return core.router.exists(core.router.resolve("vault/" + key)); }
  void pass(std::chrono::nanoseconds time) { advance(time.count()); }
  [[nodiscard]] vault::Time in(std::chrono::nanoseconds time) const {
    return vault::Time(std::chrono::nanoseconds(clock.wall()) + time);
  }
  host::entity::StoreQueue& queue() { return entities.running()->directory().parts.queue; }

  void retry_posts() { entities.running()->store().ask_worker(host::entity::RetryPosts{}, host::nanos(1s)); }

  void set_writes(Fate fate) {
    entities.faults = [fate](const store::Batch* batch) { return batch != nullptr ? fate : Fate(); };
  }
  Value& record(const std::string& key) { return entities.store.entries[store_key(key)]; }
  std::string store_key(const std::string& key) { return entities.running()->store().keys().entity("vault/" + key); }
  /// Blank if there are none.
  vault::Books stored(const std::string& key) {
    const auto found = entities.store.entries.find(store_key(key));
    if (found == entities.store.entries.end()) return {};
    const auto state = detail::decode<std::map<std::string, Value>>(found->second.as<host::entity::Record>().state);
    return state.at("books").as<vault::Books>();
  }

  /// The summary of its report, if it fails.
  std::string release(const std::string& build, host::UpgradeRequest request = {}) {
    request.modules = {"vault"};
    request.rollback = build.empty();
    if (!build.empty()) install(vault_build(build));
    const host::UpgradeReport report = upgrader.upgrade(request);
    return report.succeeded() ? "" : report.summary(request);
  }

  detail::StandInState& witness;
};

/// For the books of the vaults 0, 1 and so on. `acknowledged` gives the highest reply to a Pay from one to another.
inline void audit_books(const std::vector<Json>& books, const std::function<std::uint64_t(int, int)>& acknowledged) {
  std::int64_t gold = 0;
  for (int from = 0; from < std::ssize(books); ++from) {
    gold += books[from]["gold"].get<std::int64_t>();
    BOOST_TEST(books[from]["mistakes"] == 0);
    for (int to = 0; to < std::ssize(books); ++to) {
      const std::uint64_t paid = books[from]["paid"].value(std::to_string(to), 0);
      BOOST_TEST(paid >= acknowledged(from, to));
      BOOST_TEST(books[to]["credited"].value(std::to_string(from), 0U) == paid);
    }
  }
  BOOST_TEST(gold == 0);
}

/// For a real node: what follows the keys of [node]. Its store is in its own folder, whichever is the current one.
inline std::string with_vaults(const fs::path& folder, const std::string& entity_keys = {}) {
  return fmt::format(
      "[[entity]]\nmodule = 'vault'\n{}\n[[service]]\nmodule = 'store'\nname = 'store'\nconfig.path = '{}'\n",
      entity_keys, (folder / "store.db").string());
}

}  // namespace molt::test
