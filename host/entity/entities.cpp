#include "entity/entities.hpp"

#include "entity/ownership.hpp"

namespace molt::host::entity {
namespace {

constexpr std::size_t most_failures_listed = 100;

}  // namespace

Entities::Entities(const Parts& parts, const EntityOptions& options)
    : queue_(parts.router, options.store),
      directory_({parts.router, parts.launcher, parts.loader, parts.log, parts.clock, catalog_, queue_}, options) {}

void Entities::start() {
  queue_.set_worker(launch_worker(setup_));
  if (Remote* remote = directory_.parts.router.remote()) remote->introduce(queue_.worker());
}

void Entities::await_peers() {
  if (directory_.is_clustered()) store_.ask_worker(AwaitPeers{}, never);
}

void Entities::find_head() {
  std::set<std::string> taken;
  std::optional<Head> head;
  std::string key;
  store_.scan(std::string(head_prefix), [&](const store::Entry& entry) {
    head = read_as<Head>(entry.value);
    key = entry.key;
    if (head && head->mark == head_mark) return false;
    head.reset();
    return taken.insert(key).second;
  });
  if (!head) {
    std::size_t number = 1;
    while (taken.contains(key = fmt::format("{}{}", head_prefix, number))) ++number;
    head = {std::string(head_mark), format_version, fmt::format("{:016x}", random_number())};
    if (!store_.create(key, Value::of(*head))) return find_head();  // another node was first
  }
  if (head->format != format_version) {
    throw Error(
        "bad_store",
        fmt::format("the entities in the store '{}' have format version {}, and this node reads {}{}", queue_.store(),
                    head->format, format_version, head->format > format_version ? ": use a newer molt" : ""));
  }
  setup_.keys = {key, head->identity};
  setup_.identity = head->identity;
}

void Entities::open(const std::vector<std::string>& configs) {
  const Nanos timeout = std::max(directory_.parts.router.options().call_timeout, nanos(std::chrono::seconds(10)));
  find_head();
  store_.ask_worker(OpenStore{}, timeout);
  for (std::size_t i = 0; i < configs.size(); ++i) {
    EntityKind& kind = *directory_.kinds.declared()[i];
    kind.config = configs[i];
    const std::shared_ptr<Build> build = directory_.parts.loader.ensure_loaded(kind.module);
    const std::string why = check_.why_unfit(*build->file);
    // The last good build runs in place of one that has crashed, and should serve all the entities that it can.
    if (!why.empty() && build->is_fallback) directory_.parts.log(Level::error, "{}; calls to those will fail", why);
    if (!why.empty() && !build->is_fallback)
      throw detail::make_error(MOLT_REFUSED, why + "; start with a build that fits, and `upgrade` from there");
  }
  store_.ask_worker(JoinStore{}, timeout);
  check_.is_open = true;
}

DrainReport Entities::drain(const DrainNode& request) {
  if (!has_kinds() || (request.is_stopping && !is_open())) return {};
  if (!is_open()) throw detail::make_error(MOLT_REFUSED, "the node is still starting");
  return store_.ask_worker(request, later(request.timeout, nanos(std::chrono::seconds(5))));
}

void Entities::close(Nanos timeout) {
  if (!is_open() || (directory_.is_clustered() && queue_.has_given_up())) return;
  const Nanos deadline = later(directory_.parts.clock.steady(), timeout);
  store_.flush(timeout);
  if (directory_.is_clustered()) store_.ask_worker(LeaveStore{}, deadline - directory_.parts.clock.steady());
}

StoreClient& Entities::store() {
  if (!is_open()) throw detail::make_error(MOLT_REFUSED, "the node is still starting");
  if (directory_.is_clustered() && queue_.has_given_up())
    throw detail::make_error(MOLT_REFUSED, "entities cannot use " + queue_.describe_trouble(StoreQueue::Side::writes));
  return store_;
}

std::uint64_t Entities::count_stored(const EntityKind& kind) const {
  std::uint64_t all = 0;
  for (const auto& [schema, records] : catalog_.records_of(kind.name)) all += records;
  return all;
}

Entities::Migration Entities::migrate(const EntityKind& kind, const std::function<void(std::uint64_t)>& progress) {
  const Nanos timeout = directory_.parts.router.options().call_timeout;
  std::set<SchemaId> outdated;
  const auto count_outdated = [&] {
    store().flush(timeout);
    auto counts = catalog_.records_of(kind.name);
    counts.erase(Catalog::id_of(kind.name, directory_.parts.loader.ensure_loaded(kind.module)->schema()));
    std::uint64_t all = 0;
    for (const auto& [schema, records] : counts) {
      outdated.insert(schema);
      all += records;
    }
    return all;
  };

  Migration migration;
  const std::uint64_t before = count_outdated();
  std::uint64_t visited = 0;
  const StartEntities request{.migrates = true, .on_all_nodes = true};
  store_.start_stored(kind, outdated, request, [&](std::size_t count, const std::vector<Obstacle>& failures) {
    for (const auto& [name, cause] : failures) {
      if (migration.failures.size() < most_failures_listed)
        migration.failures.emplace_back(name.substr(name.find('/') + 1), cause);
    }
    visited += count;
    if (progress) progress(visited);
  });
  migration.left = count_outdated();
  migration.migrated = before - std::min(before, migration.left);
  return migration;
}

std::vector<Feature::Measure> Entities::measures() {
  const auto real = [](std::uint64_t count) { return static_cast<double>(count); };
  std::vector<Measure> all;
  if (directory_.is_clustered() && !directory_.kinds.all().empty()) {
    all = {
        {"molt_entity_requests_held", "Requests that wait for a node to serve their key", real(routes_.count_held())},
        {"molt_entity_requests_undelivered_total", "Those that then reached none", real(queue_.undelivered)}};
  }
  if (!has_kinds()) return all;
  all.insert(all.end(),
             {{"molt_entity_batches_total", "Batches that the entities' store has taken", real(queue_.commits)},
              {"molt_entity_store_failing", "1 while the entities' store fails", queue_.has_trouble() ? 1.0 : 0.0},
              {"molt_posts_pending", "Posts that are yet to be handled", real(queue_.pending_posts())},
              {"molt_posts_failed", "Posts that are set aside", real(queue_.failed_posts)},
              {"molt_posts_handled_total", "Posts that have been handled", real(queue_.handled_posts)}});
  for (const std::unique_ptr<EntityKind>& kind : directory_.kinds.declared()) {
    all.insert(
        all.end(),
        {{"molt_entities_live", "Entities in memory", real(kind->live), kind->name},
         {"molt_entities_stored", "Entities in the store", real(count_stored(*kind)), kind->name},
         {"molt_entity_loads_total", "Instances that have been loaded", real(kind->loads), kind->name},
         {"molt_entity_saves_total", "States that have been written or erased", real(kind->saves), kind->name},
         {"molt_entity_failed_starts_total", "Instances that did not start", real(kind->failed_starts), kind->name}});
    if (!directory_.is_clustered()) continue;
    all.insert(all.end(),
               {{"molt_entity_shards", "Shards that this node owns", real(kind->owned_shards), kind->name},
                {"molt_entity_moves_total", "Live entities given to other nodes", real(kind->moved), kind->name}});
  }
  return all;
}

}  // namespace molt::host::entity
