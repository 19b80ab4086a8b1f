#include "entity/catalog.hpp"

#include <fmt/ranges.h>

#include "schema/prune.hpp"

namespace molt::host::entity {
namespace {

SchemaId hash_of(std::string_view kind, std::uint32_t version, std::string_view state) {
  return detail::hash_name(fmt::format("{}/{}/{}", kind, version, state)) | 1U;
}

bool is_dropped(const StoredSchema& schema, std::string_view field) {
  return std::ranges::any_of(schema.dropped, [&](const std::string& dropped) { return is_within(field, dropped); });
}

std::string no_migration(std::uint32_t from, const ModuleSchema& build) {
  return fmt::format("the build has no migration from state version {} to {}", from, build.state_version);
}

std::string list_losses(const std::vector<Change>& losses) {
  std::vector<std::string> parts;
  for (const Change& loss : losses) parts.push_back(fmt::format("{} ({})", loss.field, loss.what));
  return fmt::format("the build would lose {}", fmt::join(parts, ", "));
}

}  // namespace

std::string Catalog::Verdict::text() const {
  return obstacle.empty() && !losses.empty() ? list_losses(losses) : obstacle;
}

SchemaId Catalog::id_of(std::string_view kind, const ModuleSchema& build) {
  return hash_of(kind, build.state_version, build.state_json);
}

void Catalog::load(StoredSchema schema) {
  const SchemaId id = hash_of(schema.kind, schema.version, schema.state);
  ModuleSchema parsed{.state = Type::parse(schema.state), .state_version = schema.version};
  const std::lock_guard guard(mutex_);
  Entry& entry = entries_[id];
  if (changed_.contains(id)) {
    const StoredSchema stored = schema;
    for (const std::string& field : entry.stored.dropped) {
      if (!is_dropped(schema, field)) schema.dropped.push_back(field);
    }
    if (entry.stored.way_back != 0) {
      schema.way_back = entry.stored.way_back;
      schema.previous = entry.stored.previous;
    }
    if (schema == stored) changed_.erase(id);
  }
  entry.stored = std::move(schema);
  entry.schema = std::move(parsed);
}

SchemaId Catalog::add(const std::string& kind, const ModuleSchema& build) {
  const std::lock_guard guard(mutex_);
  return add_locked(kind, build);
}

SchemaId Catalog::add_locked(const std::string& kind, const ModuleSchema& build) {
  const SchemaId id = id_of(kind, build);
  if (entries_.contains(id)) return id;
  entries_[id] = {{kind, build.state_version, build.state_json},
                  {.state = build.state, .state_version = build.state_version}};
  changed_.insert(id);
  return id;
}

std::optional<std::vector<Change>> Catalog::losses(const Entry& entry, const ModuleSchema& build) {
  Transition transition = compare(entry.schema, build);
  if (!transition.state_version) return std::nullopt;
  std::erase_if(transition.changes, [](const Change& change) { return !change.loses; });
  return std::move(transition.changes);
}

std::optional<std::vector<Change>> Catalog::new_losses(const Entry& entry, const ModuleSchema& build) {
  std::optional<std::vector<Change>> all = losses(entry, build);
  if (all) std::erase_if(*all, [&](const Change& loss) { return is_dropped(entry.stored, loss.field); });
  return all;
}

bool Catalog::is_readable(const Entry& entry, const ModuleSchema& build) {
  const std::optional<std::vector<Change>> lost = new_losses(entry, build);
  return lost && lost->empty();
}

SchemaId Catalog::stand_in_for(SchemaId id, const ModuleSchema& build) const {
  const Entry& entry = entries_.at(id);
  if (!entries_.contains(entry.stored.way_back)) return id;
  return is_readable(entry, build) ? id : entry.stored.way_back;
}

Result<Image> Catalog::read(std::string_view kind, const Record& record, const ModuleSchema& build) const try {
  if (record.schema == id_of(kind, build)) return Image{build.state_version, record.state};
  const std::lock_guard guard(mutex_);
  if (!entries_.contains(record.schema)) throw std::runtime_error("the store does not have its schema");
  const Entry& written = entries_.at(record.schema);
  const Entry& entry = entries_.at(stand_in_for(record.schema, build));
  Image image{entry.stored.version, record.state};
  if (&entry != &written && entry.stored.version == written.stored.version) {
    image.state = prune(record.state, written.schema.state, entry.schema.state, {}).encoded;
  } else if (&entry != &written) {
    if (!record.previous) throw std::runtime_error(no_migration(written.stored.version, build));
    image.state = prune(*record.previous, Type::parse(written.stored.previous), entry.schema.state, {}).encoded;
  }

  const std::optional<std::vector<Change>> lost = new_losses(entry, build);
  if (!lost) throw std::runtime_error(no_migration(entry.stored.version, build));
  if (!lost->empty()) throw std::runtime_error(list_losses(*lost));
  if (entry.stored.dropped.empty()) return image;
  const Transition transition = compare(entry.schema, build);
  const auto is_cut = [&](std::string_view field) { return is_dropped(entry.stored, field); };
  image.state = prune(image.state, *transition.saved, *transition.restored, is_cut).encoded;
  return image;
} catch (const std::exception& error) {
  return detail::make_error(MOLT_REFUSED, error.what());
}

std::string Catalog::why_cannot_follow(const ModuleSchema& running, const ModuleSchema& build) {
  const auto lost = losses({{}, {.state = running.state, .state_version = running.state_version}}, build);
  if (!lost) return no_migration(running.state_version, build);
  return lost->empty() ? "" : list_losses(*lost);
}

bool Catalog::can_read(SchemaId id, const ModuleSchema& build) const {
  const std::lock_guard guard(mutex_);
  const auto found = entries_.find(id);
  return found != entries_.end() && is_readable(found->second, build);
}

Catalog::Verdict Catalog::judge(std::string_view kind, const ModuleSchema& build, const Accepts& accepts) const {
  Verdict verdict;
  const std::lock_guard guard(mutex_);
  for (const auto& [id, written] : entries_) {
    if (written.stored.kind != kind || written.records == 0) continue;
    const Entry& entry = entries_.at(stand_in_for(id, build));
    const std::optional<std::vector<Change>> lost = new_losses(entry, build);
    const std::string holders =
        fmt::format("{} stored {} of {}", written.records, written.records == 1 ? "entity" : "entities", kind);
    bool is_in_the_way = !lost;
    if (!lost) verdict.obstacle = fmt::format("{}, for {}", no_migration(entry.stored.version, build), holders);
    for (Change loss : lost.value_or(std::vector<Change>())) {
      is_in_the_way |= !accepts || !accepts(loss.field);
      loss.what += ", in " + holders;
      verdict.losses.push_back(std::move(loss));
    }
    if (!is_in_the_way) continue;
    verdict.schemas.insert(id);
    verdict.records += written.records;
  }
  return verdict;
}

void Catalog::admit(const std::string& kind, const ModuleSchema& build, const ModuleSchema* way_back,
                    const Accepts& accepts) {
  const std::lock_guard guard(mutex_);
  for (auto& [id, entry] : entries_) {
    if (entry.stored.kind != kind) continue;
    for (const Change& loss : new_losses(entry, build).value_or(std::vector<Change>())) {
      if (!accepts(loss.field)) continue;
      entry.stored.dropped.push_back(loss.field);
      changed_.insert(id);
    }
  }
  if (way_back == nullptr || id_of(kind, *way_back) == id_of(kind, build)) return;
  const SchemaId id = add_locked(kind, build);
  // What another node has stored for good must not go back with this one's trial.
  if (std::ranges::any_of(others_of(kind),
                          [&](const Hosting& other) { return other.schema == id && !other.is_on_trial; }))
    return;
  StoredSchema& tried = entries_.at(id).stored;
  tried.way_back = add_locked(kind, *way_back);
  if (const auto earlier = build.earlier.find(way_back->state_version); earlier != build.earlier.end())
    tried.previous = earlier->second.json;
  changed_.insert(id);
}

void Catalog::settle(const std::string& kind, const ModuleSchema& build, bool is_on_trial,
                     const std::function<bool()>& is_current) {
  const std::lock_guard guard(mutex_);
  if (!is_current()) return;
  bool all_agree = true;
  for (const Hosting& other : others_of(kind)) {
    if (other.is_releasing) return;
    is_on_trial |= other.is_on_trial;
    all_agree &= other.schema == id_of(kind, build);
  }
  for (auto& [id, entry] : entries_) {
    StoredSchema& stored = entry.stored;
    if (stored.kind != kind) continue;
    const std::optional<std::vector<Change>> lost = losses(entry, build);
    if (!is_on_trial && lost && lost->empty() && std::exchange(stored.way_back, 0) != 0) changed_.insert(id);
    const auto is_held_again = [&](const std::string& field) {
      return lost && std::ranges::none_of(*lost, [&](const Change& loss) { return is_within(loss.field, field); });
    };
    if (all_agree && std::erase_if(stored.dropped, is_held_again) != 0) changed_.insert(id);
  }
}

std::map<SchemaId, std::uint64_t> Catalog::records_of(std::string_view kind) const {
  std::map<SchemaId, std::uint64_t> counts;
  const std::lock_guard guard(mutex_);
  for (const auto& [id, entry] : entries_) {
    if (entry.stored.kind == kind && entry.records != 0) counts[id] = entry.records;
  }
  return counts;
}

std::uint32_t Catalog::version_of(SchemaId id) const {
  const std::lock_guard guard(mutex_);
  const auto found = entries_.find(id);
  return found != entries_.end() ? found->second.stored.version : 0;
}

bool Catalog::has_changes() const {
  const std::lock_guard guard(mutex_);
  return !changed_.empty();
}

Catalog::Changes Catalog::changes() const {
  Changes all;
  const std::lock_guard guard(mutex_);
  for (const SchemaId id : changed_) all.emplace_back(id, entries_.at(id).stored);
  return all;
}

void Catalog::forget_changes(const Changes& stored) {
  const std::lock_guard guard(mutex_);
  for (const auto& [id, schema] : stored) {
    if (entries_.at(id).stored == schema) changed_.erase(id);
  }
}

void Catalog::set_counts(const Counts& counts) {
  const std::lock_guard guard(mutex_);
  for (auto& [id, entry] : entries_) {
    const auto counted = counts.records.find(id);
    entry.records =
        counted != counts.records.end() && counted->second > 0 ? static_cast<std::uint64_t>(counted->second) : 0;
  }
}

void Catalog::set_others(std::map<std::string, std::vector<Hosting>> others) {
  const std::lock_guard guard(mutex_);
  others_ = std::move(others);
}

std::span<const Hosting> Catalog::others_of(const std::string& kind) const {
  const auto found = others_.find(kind);
  return found != others_.end() ? found->second : std::span<const Hosting>();
}

bool Catalog::is_shared(const std::string& kind) const {
  const std::lock_guard guard(mutex_);
  return others_.contains(kind);
}

std::set<SchemaId> Catalog::readable_by(const std::string& kind, const ModuleSchema& build) const {
  std::set<SchemaId> readable{id_of(kind, build)};
  const std::lock_guard guard(mutex_);
  const std::span<const Hosting> others = others_of(kind);
  for (const auto& [id, entry] : entries_) {
    const bool is_in_use = entry.records != 0 || std::ranges::find(others, id, &Hosting::schema) != others.end();
    if (entry.stored.kind != kind || !is_in_use || readable.contains(id)) continue;
    if (is_readable(entry, build)) readable.insert(id);
  }
  return readable;
}

}  // namespace molt::host::entity
