#include "entity/directory.hpp"

#include "entity/entity.hpp"

namespace molt::host::entity {
namespace {

/// It reads the record first, since the head counts the records of each schema.
class Eraser final : public KeyOwner {
 public:
  Eraser(Directory& directory, EntityKind& own_kind, std::string_view name, const Caller& caller)
      : KeyOwner(own_kind, name), directory_(directory), caller_(caller) {}

  void loaded(Result<Value> value) override {
    if (value && value->is_null()) return finish(false);
    directory_.parts.queue.write(*this, {.commit = 1, .record = Value()});
  }
  void saved(std::uint64_t /*commit*/) override { finish(true); }

 private:
  void finish(bool had_record) {
    directory_.release(*this);
    directory_.parts.router.reply(caller_, detail::encode(had_record), {});
  }

  Directory& directory_;
  const Caller caller_;
};

}  // namespace

Directory::Directory(const Parts& given, const EntityOptions& options)
    : parts(given),
      limits(given.router.options().max_message),
      max_posts(options.max_posts),
      max_entities_(options.max_entities) {
  for (const KindOptions& kind : options.kinds) kinds_.push_back(std::make_unique<EntityKind>(kind));
}

EntityKind* Directory::kind_of(std::string_view name) const noexcept {
  for (const std::unique_ptr<EntityKind>& kind : kinds_) {
    const std::size_t size = kind->name.size();
    if (name.size() > size && name[size] == '/' && name.starts_with(kind->name)) return kind.get();
  }
  return nullptr;
}

molt_status Directory::check_name(std::string_view name) const noexcept {
  const EntityKind* kind = kind_of(name);
  const std::size_t key_size = kind != nullptr ? name.size() - kind->name.size() - 1 : 0;
  if (key_size == 0) return MOLT_NO_SERVICE;
  return key_size <= longest_key ? MOLT_OK : MOLT_TOO_LARGE;
}

molt_status Directory::check(std::string_view name) const {
  const std::shared_lock guard(mutex_);
  return check_locked(name);
}

molt_status Directory::check_locked(std::string_view name) const {
  if (const molt_status status = check_name(name); status != MOLT_OK) return status;
  return closed_for_.empty() && owners_ < max_entities_ ? MOLT_OK : MOLT_REFUSED;
}

std::string Directory::explain(molt_status status, std::string_view name) const {
  if (kind_of(name) == nullptr) return fmt::format("'{:.200}' is no entity: no [[entity]] has its kind", name);
  if (check_name(name) != MOLT_OK)
    return fmt::format("'{:.200}' is no entity: a key has 1 to {} bytes", name, longest_key);
  if (status != MOLT_REFUSED) return {};
  const std::shared_lock guard(mutex_);
  const std::string at_limit = fmt::format("{} entities are live, which is max_entities", max_entities_);
  const char* const otherwise = owners_ < max_entities_ ? "the node is starting, or full" : at_limit.c_str();
  return fmt::format("cannot start {}: {}", name, closed_for_.empty() ? otherwise : closed_for_);
}

std::shared_ptr<Generation> Directory::generation_for(std::string_view name) const {
  return parts.loader.find_current(kind_of(name)->module);
}

ServiceId Directory::find(std::string_view name) const {
  const std::shared_lock guard(mutex_);
  const auto line = lines_.find(name);
  return line != lines_.end() ? line->second.service : 0;
}

NameResolver::Reached Directory::reach(std::string_view name, ServiceId gone) {
  {
    const std::shared_lock guard(mutex_);
    const auto line = lines_.find(name);
    if (line != lines_.end() && line->second.open != nullptr && line->second.service != gone) [[likely]]
      return {MOLT_OK, line->second.service};
  }
  const Found found = reach_entity(name, gone);
  return {found.status, found.entity ? found.entity->id() : 0};
}

NameResolver::Reached Directory::wake(std::string_view name) {
  const std::lock_guard guard(mutex_);
  const Found found = reach_locked(name, 0);
  if (!found.entity) return {found.status};
  found.entity->used_at.set(parts.clock.steady());
  return {MOLT_OK, found.entity->id()};
}

Directory::Found Directory::reach_entity(std::string_view name, ServiceId gone) {
  const std::lock_guard guard(mutex_);
  return reach_locked(name, gone);
}

Directory::Found Directory::reach_locked(std::string_view name, ServiceId gone) {
  if (const auto line = lines_.find(name); line != lines_.end() && line->second.open != nullptr) {
    if (line->second.service != gone) return {MOLT_OK, line->second.open->shared()};
    line->second.open = nullptr;
  }
  if (const molt_status status = check_locked(name); status != MOLT_OK) return {status};
  EntityKind& kind = *kind_of(name);
  Lease code = parts.loader.current(kind.module);
  const auto entity = std::make_shared<Entity>(*this, kind, name);
  // Its turns may begin at once, but it needs the mutex to leave or to end.
  const ServiceId id = code ? parts.launcher.launch({.module = kind.module, .durability = entity}, std::move(code)) : 0;
  if (id == 0) return {MOLT_REFUSED};
  entity->set_id(id);
  enter(entity);
  Line& line = lines_.find(name)->second;
  line.service = id;
  line.open = entity.get();
  return {MOLT_OK, entity};
}

void Directory::enter(const std::shared_ptr<KeyOwner>& owner) {
  std::vector<std::shared_ptr<KeyOwner>>& owners = lines_[owner->full_name].owners;
  owners.push_back(owner);
  ++owners_;
  ++owner->kind.live;
  if (owners.size() > 1) return;
  owner->begin();
  parts.queue.load(owner);
}

void Directory::release(const KeyOwner& owner) {
  std::shared_ptr<KeyOwner> last;  // destroyed after unlocking
  const std::lock_guard guard(mutex_);
  const auto line = lines_.find(owner.full_name);
  std::vector<std::shared_ptr<KeyOwner>>& owners = line->second.owners;
  const auto place = std::ranges::find(owners, &owner, &std::shared_ptr<KeyOwner>::get);
  const bool was_first = place == owners.begin();
  last = std::move(*place);
  owners.erase(place);
  --owners_;
  --owner.kind.live;
  if (owners.empty()) {
    lines_.erase(line);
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
  if (Line& line = lines_.at(entity.full_name); line.open == &entity) line.open = nullptr;
  return true;
}

std::vector<std::string> Directory::live(std::string_view prefix) const {
  std::vector<std::string> names;
  const std::shared_lock guard(mutex_);
  for (const auto& [name, line] : lines_) {
    if (line.open != nullptr && name.starts_with(prefix)) names.push_back(name);
  }
  return names;
}

void Directory::erase(std::string_view name, const Caller& caller) {
  std::unique_lock lock(mutex_);
  enter(std::make_shared<Eraser>(*this, *kind_of(name), name, caller));
  Line& line = lines_.find(name)->second;
  const ServiceId instance = std::exchange(line.open, nullptr) != nullptr ? line.service : 0;
  lock.unlock();
  if (instance != 0) parts.launcher.stop(instance);
}

void Directory::close(std::string cause) {
  const std::lock_guard guard(mutex_);
  if (closed_for_.empty()) closed_for_ = std::move(cause);
}

void Directory::kill_all() {
  std::vector<ServiceId> ids;
  std::shared_lock lock(mutex_);
  for (const auto& [name, line] : lines_) ids.push_back(line.service);
  lock.unlock();
  for (const ServiceId id : ids) parts.launcher.kill(id);
}

}  // namespace molt::host::entity
