#include "entity/store_client.hpp"

#include "entity/entity.hpp"

namespace molt::host::entity {
namespace {

constexpr std::size_t most_woken_together = 500;

}  // namespace

template <class M>
ReplyOf<M> StoreClient::call(const M& message) {
  const std::string& store = directory_.parts.queue.store();
  const Result<std::string> reply = directory_.parts.router.call_and_wait(
      {{}, detail::to_abi(store)}, detail::type_of<M>(), detail::encode(message), MOLT_DEFAULT_TIMEOUT);
  if (reply) return detail::decode<ReplyOf<M>>(*reply);
  throw Error(reply.error().code(), fmt::format("cannot read the store '{}': {}", store, reply.error().text()));
}

Value StoreClient::get(std::string key) { return call(store::Get{std::move(key)}); }

void StoreClient::scan(std::string prefix, const std::function<bool(const store::Entry&)>& visit) {
  store::Scan scan{std::move(prefix), {}, 1000};
  do {
    store::Page page = call(scan);
    if (!std::ranges::all_of(page.entries, visit)) return;
    scan.after = std::move(page.next);
  } while (scan.after);
}

std::string StoreClient::await(const std::function<void(const Caller&)>& ask, Nanos timeout) {
  HostCalls::Call pending(directory_.parts.router.host_calls());
  ask(pending.caller());
  if (pending.wait_for(timeout)) return pending.get().value();
  throw detail::make_error(MOLT_TIMEOUT, "it is not stored yet, and goes on waiting for " +
                                             directory_.parts.queue.describe_trouble(StoreQueue::Side::writes));
}

void StoreClient::flush(Nanos timeout) {
  await([&](const Caller& caller) { directory_.parts.queue.flush(caller); }, timeout);
}

void StoreClient::wake_stored(const EntityKind& kind, const std::set<SchemaId>& schemas,
                              const std::function<void(const Entities&)>& then) {
  if (schemas.empty()) return;
  Entities woken;
  const auto pass_on = [&] {
    await_starts(woken);
    then(std::exchange(woken, {}));
  };
  const std::size_t name_at = keys_.entity("").size();
  scan(keys_.entity(kind.name + "/"), [&](const store::Entry& entry) {
    const std::optional<Record> record = read_as<Record>(entry.value);
    if (!record || !schemas.contains(record->schema)) return true;
    const std::string_view name = std::string_view(entry.key).substr(name_at);
    Directory::Found found = directory_.reach_entity(name);
    if (!found.entity && !woken.empty()) {  // those before it may make room
      pass_on();
      found = directory_.reach_entity(name);
    }
    if (!found.entity) throw detail::make_error(found.status, directory_.explain(found.status, name));
    woken.push_back(std::move(found.entity));
    if (woken.size() == most_woken_together) pass_on();
    return true;
  });
  pass_on();
}

void StoreClient::await_starts(const Entities& entities) {
  const Router& router = directory_.parts.router;
  const Nanos deadline =
      later(jobs_.now(), later(router.options().call_timeout, router.options().policy.start_timeout));
  for (Parker nobody; const std::shared_ptr<Entity>& entity : entities) {
    for (;;) {
      const std::optional<Snapshot> seen = router.find({router.address_of(entity->id()), {}});
      if (seen ? seen->phase == Phase::running : entity->is_over()) break;
      if (jobs_.now() > deadline)
        throw detail::make_error(MOLT_TIMEOUT, fmt::format("{} has not started; {}", entity->name(),
                                                           router.explain_timeout({entity->id()})));
      jobs_.wait(nobody, jobs_.now() + nanos(std::chrono::milliseconds(1)));
    }
  }
}

}  // namespace molt::host::entity
