#include "entity/entities.hpp"

#include <random>

#include "entity/entity.hpp"

namespace molt::host::entity {
namespace {

constexpr std::size_t most_failures_listed = 100;

std::uint64_t random_number() {
  std::random_device entropy;
  return std::uniform_int_distribution<std::uint64_t>()(entropy);
}

}  // namespace

Entities::Entities(const Parts& parts, const EntityOptions& options)
    : jobs_(parts.jobs),
      queue_(parts.router, options.store),
      directory_({parts.router, parts.launcher, parts.loader, parts.log, parts.jobs.clock(), catalog_, queue_},
                 options),
      setup_{.directory = &directory_, .settle = [this] { return check_.settle(); }} {}

void Entities::read_head() {
  std::set<std::string> taken;
  store_.scan(std::string(head_prefix), [&](const store::Entry& entry) {
    const std::optional<Head> head = read_as<Head>(entry.value);
    if (!head || head->mark != head_mark) return taken.insert(entry.key).second;
    setup_.keys = {entry.key, head->identity};
    setup_.head = *head;
    setup_.stored_head = entry.value;
    return false;
  });
  if (setup_.head.format > format_version) {
    throw Error(
        "bad_store",
        fmt::format(
            "the entities in the store '{}' have format version {}, and this node reads up to {}: use a newer molt",
            queue_.store(), setup_.head.format, format_version));
  }
  setup_.head.writer = random_number();
  if (!setup_.stored_head.is_null()) return;
  std::size_t number = 1;
  while (taken.contains(fmt::format("{}{}", head_prefix, number))) ++number;
  setup_.head = {std::string(head_mark), format_version, fmt::format("{:016x}", random_number()), 0,
                 setup_.head.writer};
  setup_.keys = {fmt::format("{}{}", head_prefix, number), setup_.head.identity};
}

void Entities::open(const std::vector<std::string>& configs) {
  read_head();
  store_.scan(setup_.keys.schemas(), [&](const store::Entry& entry) {
    try {
      catalog_.load(entry.value.as<StoredSchema>(), setup_.head);
    } catch (const std::exception& error) {  // which is then the trouble of its own entities alone
      directory_.parts.log(Level::error, "the store's entry {} is no schema: {}", entry.key, error.what());
    }
    return true;
  });
  for (std::size_t i = 0; i < configs.size(); ++i) {
    EntityKind& kind = *directory_.kinds().at(i);
    kind.config = configs[i];
    const std::shared_ptr<Build> build = directory_.parts.loader.ensure_loaded(kind.module);
    const std::string why = check_.why_unfit(*build->file);
    // The last good build runs in place of one that has crashed, and should serve all the entities that it can.
    if (!why.empty() && build->is_fallback) directory_.parts.log(Level::error, "{}; calls to those will fail", why);
    if (!why.empty() && !build->is_fallback)
      throw detail::make_error(MOLT_REFUSED, why + "; start with a build that fits, and `upgrade` from there");
  }
  queue_.next_post = setup_.head.next_post;
  queue_.pending_posts = setup_.head.posts;
  queue_.failed_posts = setup_.head.failed_posts;
  queue_.set_worker(launch_store_worker(setup_));
  check_.is_open = true;
}

StoreClient& Entities::store() {
  if (!is_open()) throw detail::make_error(MOLT_REFUSED, "the node is still starting");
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
  store_.wake_stored(kind, outdated, [&](const StoreClient::Entities& woken) {
    std::vector<ServiceId> ids;
    for (const std::shared_ptr<Entity>& entity : woken) {
      ids.push_back(entity->id());
      if (const std::optional<Error> failure = entity->start_failure();
          failure && migration.failures.size() < most_failures_listed)
        migration.failures.emplace_back(entity->key(), failure->text());
    }
    jobs_.ask_all(ids, timeout, [](Service& service) { return Entity::of(service)->migrate(), true; });
    store_.flush(timeout);
    visited += woken.size();
    if (progress) progress(visited);
  });
  migration.left = count_outdated();
  migration.migrated = before - std::min(before, migration.left);
  return migration;
}

std::vector<Feature::Measure> Entities::measures() {
  const auto real = [](std::uint64_t count) { return static_cast<double>(count); };
  std::vector<Measure> all{
      {"molt_entity_batches_total", "Batches that the entities' store has taken", real(queue_.commits)},
      {"molt_entity_store_failing", "1 while the entities' store fails", queue_.has_trouble() ? 1.0 : 0.0},
      {"molt_posts_pending", "Posts that are yet to be handled", real(queue_.pending_posts)},
      {"molt_posts_failed", "Posts that are set aside", real(queue_.failed_posts)},
      {"molt_posts_handled_total", "Posts that have been handled", real(queue_.handled_posts)}};
  for (const std::unique_ptr<EntityKind>& kind : directory_.kinds()) {
    all.insert(
        all.end(),
        {{"molt_entities_live", "Entities in memory", real(kind->live), kind->name},
         {"molt_entities_stored", "Entities in the store", real(count_stored(*kind)), kind->name},
         {"molt_entity_loads_total", "Instances that have been loaded", real(kind->loads), kind->name},
         {"molt_entity_saves_total", "States that have been written or erased", real(kind->saves), kind->name},
         {"molt_entity_failed_starts_total", "Instances that did not start", real(kind->failed_starts), kind->name}});
  }
  return all;
}

}  // namespace molt::host::entity
