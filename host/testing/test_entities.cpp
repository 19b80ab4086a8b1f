#include "testing/test_entities.hpp"

#include "testing/world.hpp"

namespace molt::detail {

TestEntities::TestEntities(host::Core& core, host::ManualDriver& driver, host::Loader& loader, host::Upgrader& upgrader,
                           const std::vector<testing::Entity>& kinds)
    : core_(core), driver_(driver), loader_(loader), upgrader_(upgrader) {
  for (const testing::Entity& kind : kinds) {
    if (kind.idle.raw() <= 0) throw make_error(MOLT_REFUSED, "an entity's idle time must be more than zero");
    options.kinds.push_back({kind.name.empty() ? kind.module : kind.name, kind.module, kind.idle.raw(),
                             std::max<host::Nanos>(kind.save.raw(), 0)});
    configs_.push_back(kind.config.is_null() ? "" : kind.config.encoded());
  }
  store.fate_of = [this](const store::Batch* batch) { return fate_of(batch); };
}

void TestEntities::start() {
  if (options.kinds.empty() && options.cluster.empty()) return;
  core_.extensions.add(table_);
  const std::map<std::string, std::uintptr_t> config{{"store", std::bit_cast<std::uintptr_t>(&store)}};
  store_service_ = core_.launcher.launch({.names = {options.store}, .config = encode(config)},
                                         host::Lease(MemoryStore::make_code()));
  open();
}

void TestEntities::open() {
  entities_ = std::make_unique<host::entity::Entities>(
      host::entity::Entities::Parts{core_.router, core_.launcher, core_.clock, loader_, core_.log}, options);
  core_.router.set_keyed_names(&entities_->routes());
  upgrader_.set_stored_states(&entities_->check());
  entities_->start();
  is_opening_ = true;
  if (entities_->has_kinds()) entities_->open(configs_);
  is_opening_ = false;
  if (is_crashing_) restart();
}

void TestEntities::restart() {
  is_crashing_ = true;
  ++store.run;
  if (entities_) entities_->directory().close("the node has crashed");
  for (const host::ServiceId id : core_.services.ids()) {
    const std::optional<host::Snapshot> service = core_.services.snapshot(id);
    if (service && id != store_service_ && service->generation->module != TestWorld::stand_in_module)
      core_.launcher.kill(id);
  }
  while (driver_.step()) continue;
  is_crashing_ = false;
  // What has gone wrong with the store so far has gone with the node, or it could not start.
  auto suspended = std::exchange(faults, nullptr);
  if (entities_) open();
  faults = std::move(suspended);
}

MemoryStore::Fate TestEntities::fate_of(const store::Batch* batch) {
  using Fate = MemoryStore::Fate;
  if (is_crashing_) return {.is_applied = false, .answer = Fate::Answer::error};
  const bool is_commit = batch != nullptr && batch->writes.size() > 1 && batch->expected.size() == 1 && entities_ &&
                         batch->expected.front().key.starts_with(entities_->keys().leases());
  if (is_commit && ++commits >= crash_at && crash_at != 0 && !is_upgrading) {
    crash_at = 0;
    is_crashing_ = true;
    driver_.after(0, [this] {
      if (is_crashing_ && !is_opening_) restart();  // unless the test has got there first
    });
    return {.is_applied = crash_is_after_write, .answer = Fate::Answer::error};
  }
  return faults ? faults(batch) : Fate();
}

}  // namespace molt::detail
