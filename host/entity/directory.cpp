#include "entity/directory.hpp"

#include "entity/entity.hpp"

namespace molt::host::entity {
namespace {

/// It reads the record first, since the store counts the records of each schema.
class Eraser final : public KeyOwner {
 public:
  Eraser(Directory& directory, Shard& own_shard, std::string_view name, const Caller& caller)
      : KeyOwner(own_shard, name, directory.term()), directory_(directory), caller_(caller) {}

  void loaded(Result<Value> value) override {
    if (value && value->is_null()) return finish(false);
    directory_.parts.queue.write(*this, {.commit = 1, .record = Value()});
  }
  void saved(std::uint64_t /*commit*/) override { finish(true); }
  void dropped(std::uint64_t /*commit*/) override {
    directory_.release(*this);
    directory_.parts.router.fail(caller_, detail::make_error(MOLT_UNREACHABLE, "this node has lost its entities"), {});
  }

 private:
  void finish(bool had_record) {
    directory_.release(*this);
    directory_.parts.router.reply(caller_, detail::encode(had_record), {});
  }

  Directory& directory_;
  const Caller caller_;
};

bool admits(const Shard& shard, Directory::Asker asker) noexcept {
  if (asker == Directory::Asker::local) return shard.is_open();
  return shard.access >= (asker == Directory::Asker::late ? Shard::Access::closing : Shard::Access::open);
}

}  // namespace

Directory::Directory(const Parts& given, EntityOptions own_options)
    : parts(given), options(std::move(own_options)), limits(given.router.options().max_message) {
  if (is_clustered()) return;
  // With nowhere else to go, requests can wait in their instances until the store is this node's.
  for (const std::unique_ptr<EntityKind>& kind : kinds.declared()) {
    for (Shard& shard : kind->shards) shard.access = Shard::Access::open;
  }
}

molt_status Directory::check_name(std::string_view name) const noexcept {
  const EntityKind* kind = kinds.of(name);
  const std::size_t key_size = kind != nullptr ? name.size() - kind->name.size() - 1 : 0;
  if (key_size == 0) return MOLT_NO_SERVICE;
  return key_size <= longest_key ? MOLT_OK : MOLT_TOO_LARGE;
}

molt_status Directory::check(std::string_view name) const {
  if (!kinds.shard_of(name)->is_open()) return check_name(name);
  const std::shared_lock guard(mutex_);
  return check_locked(name);
}

molt_status Directory::check_locked(std::string_view name) const {
  if (const molt_status status = check_name(name); status != MOLT_OK) return status;
  return closed_for_.empty() && owners_ < options.max_entities ? MOLT_OK : MOLT_REFUSED;
}

std::string Directory::explain(molt_status status, std::string_view name) const {
  if (kinds.of(name) == nullptr) return fmt::format("'{:.200}' is no entity: no [[entity]] has its kind", name);
  if (check_name(name) != MOLT_OK)
    return fmt::format("'{:.200}' is no entity: a key has 1 to {} bytes", name, longest_key);
  if (status == MOLT_UNREACHABLE)
    return fmt::format("{} is not on this node, and none that it is linked to serves that key just now", name);
  if (status != MOLT_REFUSED) return {};
  const std::shared_lock guard(mutex_);
  const std::string at_limit = fmt::format("{} entities are live, which is max_entities", options.max_entities);
  const char* const otherwise = owners_ < options.max_entities ? "the node is starting, or full" : at_limit.c_str();
  return fmt::format("cannot start {}: {}", name, closed_for_.empty() ? otherwise : closed_for_);
}

ServiceId Directory::find(std::string_view name) const {
  const Shard& shard = *kinds.shard_of(name);
  if (shard.access == Shard::Access::none) return 0;
  const std::shared_lock guard(mutex_);
  const auto line = lines_[shard.id].find(name);
  return line != lines_[shard.id].end() ? line->second.service : 0;
}

Directory::Reached Directory::reach(std::string_view name, ServiceId gone, Asker asker) {
  const Shard& shard = *kinds.shard_of(name);
  if (!admits(shard, asker)) {
    const molt_status misfit = check_name(name);
    return {misfit != MOLT_OK ? misfit : MOLT_UNREACHABLE};
  }
  {
    const std::shared_lock guard(mutex_);
    const auto line = lines_[shard.id].find(name);
    if (line != lines_[shard.id].end() && line->second.open != nullptr && line->second.service != gone) [[likely]]
      return {MOLT_OK, line->second.service, {}, NameCache::Stamp::of(shard)};
  }
  std::unique_lock pin(mutex_);
  const Found found = reach_locked(name, gone, asker);
  if (!found.entity) return {found.status};
  return {MOLT_OK, found.entity->id(), std::move(pin)};
}

Directory::Reached Directory::wake(std::string_view name) {
  const std::lock_guard guard(mutex_);
  const Found found = reach_locked(name, 0, Asker::local);
  if (!found.entity) return {found.status};
  found.entity->used_at.set(parts.clock.steady());
  return {MOLT_OK, found.entity->id()};
}

Directory::Found Directory::reach_entity(std::string_view name, ServiceId gone, Asker asker) {
  const std::lock_guard guard(mutex_);
  return reach_locked(name, gone, asker);
}

Directory::Found Directory::reach_locked(std::string_view name, ServiceId gone, Asker asker) {
  if (const molt_status status = check_name(name); status != MOLT_OK) return {status};
  Shard& shard = *kinds.shard_of(name);
  if (!admits(shard, asker)) return {MOLT_UNREACHABLE};
  if (const auto line = lines_[shard.id].find(name); line != lines_[shard.id].end() && line->second.open != nullptr) {
    if (line->second.service != gone) return {MOLT_OK, line->second.open->shared()};
    line->second.open = nullptr;
    ++shard.departures;
  }
  if (const molt_status status = check_locked(name); status != MOLT_OK) return {status};
  const std::string& module = shard.kind->module;
  Lease code = parts.loader.current(module);
  const auto entity = std::make_shared<Entity>(*this, shard, name);
  // Its turns may begin at once, but it needs the mutex to leave or to end.
  const ServiceId id = code ? parts.launcher.launch({.module = module, .durability = entity}, std::move(code)) : 0;
  if (id == 0) return {MOLT_REFUSED};
  entity->set_id(id);
  Line& line = enter(entity);
  line.service = id;
  line.open = entity.get();
  return {MOLT_OK, entity};
}

Directory::Line& Directory::enter(const std::shared_ptr<KeyOwner>& owner) {
  Line& line = lines_[owner->shard.id][owner->full_name];
  line.owners.push_back(owner);
  ++owners_;
  ++owner->kind.live;
  if (line.owners.size() == 1) {
    owner->begin();
    parts.queue.load(owner);
  }
  return line;
}

void Directory::release(const KeyOwner& owner) {
  std::shared_ptr<KeyOwner> last;  // destroyed after unlocking
  const std::lock_guard guard(mutex_);
  StringMap<Line>& lines = lines_[owner.shard.id];
  const auto line = lines.find(owner.full_name);
  std::vector<std::shared_ptr<KeyOwner>>& owners = line->second.owners;
  const auto place = std::ranges::find(owners, &owner, &std::shared_ptr<KeyOwner>::get);
  const bool was_first = place == owners.begin();
  last = std::move(*place);
  owners.erase(place);
  --owners_;
  --owner.kind.live;
  if (owners.empty()) {
    lines.erase(line);
  } else if (was_first) {
    owners.front()->begin();
    parts.queue.load(owners.front());
  }
}

void Directory::leave(const Entity& entity) {
  leave_if(entity, [] { return true; });
}

bool Directory::leave_if(const Entity& entity, const std::function<bool()>& condition) {
  const std::lock_guard guard(mutex_);
  if (!condition()) return false;
  if (Line& line = lines_[entity.shard.id].at(entity.full_name); line.open == &entity) line.open = nullptr;
  ++entity.shard.departures;
  return true;
}

std::vector<std::string> Directory::live(const EntityKind& kind, std::string_view prefix) const {
  std::vector<std::string> names;
  for (const Shard& shard : kind.shards) {
    for (const std::shared_ptr<Entity>& entity : instances(shard)) {
      if (entity->full_name.starts_with(prefix)) names.push_back(entity->full_name);
    }
  }
  return names;
}

std::vector<std::shared_ptr<Entity>> Directory::instances(const Shard& shard) const {
  std::vector<std::shared_ptr<Entity>> all;
  const std::shared_lock guard(mutex_);
  for (const auto& [name, line] : lines_[shard.id]) {
    if (line.open != nullptr) all.push_back(line.open->shared());
  }
  return all;
}

std::size_t Directory::count_keys(const Shard& shard) const {
  const std::shared_lock guard(mutex_);
  return lines_[shard.id].size();
}

void Directory::erase(std::string_view name, const Caller& caller) {
  Shard& shard = *kinds.shard_of(name);
  std::unique_lock lock(mutex_);
  if (shard.access == Shard::Access::none) {
    lock.unlock();
    return parts.router.fail(caller, detail::make_error(MOLT_UNREACHABLE, explain(MOLT_UNREACHABLE, name)), {});
  }
  Line& line = enter(std::make_shared<Eraser>(*this, shard, name, caller));
  const ServiceId instance = std::exchange(line.open, nullptr) != nullptr ? line.service : 0;
  ++shard.departures;
  lock.unlock();
  if (instance != 0) parts.launcher.stop(instance);
}

void Directory::close(std::string cause) {
  const std::lock_guard guard(mutex_);
  if (closed_for_.empty()) closed_for_ = std::move(cause);
}

bool Directory::seal(Shard& shard) {
  const std::lock_guard guard(mutex_);
  if (!lines_[shard.id].empty()) return false;
  shard.access = Shard::Access::none;
  return true;
}

void Directory::end_term() {
  std::vector<ServiceId> ids;
  std::unique_lock lock(mutex_);
  ++term_;
  for (const StringMap<Line>& lines : lines_) {
    for (const auto& [name, line] : lines) {
      for (const std::shared_ptr<KeyOwner>& owner : line.owners) {
        if (const auto* entity = dynamic_cast<const Entity*>(owner.get())) ids.push_back(entity->id());
      }
    }
  }
  lock.unlock();
  for (const ServiceId id : ids) parts.launcher.kill(id);
}

}  // namespace molt::host::entity
