#include "entity/store_client.hpp"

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
  throw Error(reply.error().code(), fmt::format("cannot use the store '{}': {}", store, reply.error().text()));
}

Value StoreClient::get(std::string key) { return call(store::Get{std::move(key)}); }

bool StoreClient::create(const std::string& key, Value value) {
  return call(store::Batch{{{key, std::move(value)}}, {{key, {}}}});
}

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

void StoreClient::start_stored(const EntityKind& kind, const std::set<SchemaId>& schemas, StartEntities request,
                               const std::function<void(std::size_t, const std::vector<Obstacle>&)>& then) {
  if (schemas.empty()) return;
  const CoreOptions& options = directory_.parts.router.options();
  const auto pass_on = [&] {
    // Longer than the Worker's own waits, which can say who is late.
    const Nanos timeout =
        later(later(options.policy.start_timeout, options.call_timeout), nanos(std::chrono::minutes(1)));
    then(request.names.size(), ask_worker(request, timeout));
    request.names.clear();
  };
  const std::size_t name_at = keys_.entity("").size();
  scan(keys_.entity(kind.name + "/"), [&](const store::Entry& entry) {
    const std::optional<Record> record = read_as<Record>(entry.value);
    if (record && schemas.contains(record->schema)) request.names.push_back(entry.key.substr(name_at));
    if (request.names.size() == most_woken_together) pass_on();
    return true;
  });
  pass_on();
}

}  // namespace molt::host::entity
