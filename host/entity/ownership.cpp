#include "entity/ownership.hpp"

#include <random>

#include "entity/placement.hpp"

namespace molt::host::entity {
namespace {

/// How many post numbers a member gets at a time.
constexpr std::uint64_t post_block = std::uint64_t{1} << 30U;

bool is_sound(const Head& head) {
  return std::ranges::all_of(head.owners, [](const auto& kind) { return kind.second.size() == shard_count; });
}

/// Gives the shards that no member has to those that can take them.
void fill_vacancies(Head& next, const Head& before) {
  for (const auto& [epoch, member] : next.members) {
    for (const auto& [kind, hosting] : member.kinds) next.owners.try_emplace(kind, shard_count, 0);
  }
  const Hosting unknown;
  for (auto& [kind, owners] : next.owners) {
    const Placement placement(next, kind);
    for (std::uint32_t shard = 0; shard < shard_count; ++shard) {
      if (next.members.contains(owners[shard])) continue;
      const auto former = before.members.find(owners[shard]);
      const bool is_known = former != before.members.end() && former->second.kinds.contains(kind);
      owners[shard] = placement.taker(is_known ? former->second.kinds.at(kind) : unknown, shard);
    }
  }
  std::erase_if(next.owners, [](const auto& kind) { return std::ranges::max(kind.second) == 0; });
}

/// Posts are delivered in the order of their numbers. So whoever gains a shard numbers its posts above all that the
/// shard's entities have made so far.
void number_posts(Head& next, const Head& before) {
  std::set<Epoch> gainers;
  for (const auto& [kind, owners] : next.owners) {
    const auto old = before.owners.find(kind);
    for (std::uint32_t shard = 0; shard < shard_count; ++shard) {
      if (old == before.owners.end() || old->second[shard] != owners[shard]) gainers.insert(owners[shard]);
    }
  }
  for (auto& [epoch, member] : next.members) {
    if (member.first_post == 0 || gainers.contains(epoch))
      member.first_post = std::exchange(next.next_post, next.next_post + post_block);
  }
}

}  // namespace

std::uint64_t random_number() {
  std::random_device entropy;
  return std::uniform_int_distribution<std::uint64_t>()(entropy);
}

Ownership::Ownership(StoreCalls& store, Directory& directory, Listener& listener, std::string identity)
    : store_(store),
      directory_(directory),
      parts_(directory.parts),
      listener_(listener),
      identity_(std::move(identity)),
      writer_(random_number()) {}

const Member* Ownership::owner_of(const Shard& shard) const {
  const auto owners = head_.owners.find(shard.kind->name);
  const auto member = head_.members.find(owners != head_.owners.end() ? owners->second[shard.number] : 0);
  return member != head_.members.end() ? &member->second : nullptr;
}

bool Ownership::has_seen_renewal(Epoch epoch) const {
  const auto seen = sightings_.find(epoch);
  return seen != sightings_.end() && seen->second.has_changed;
}

// Reading

void Ownership::refresh() {
  must_read_ = true;
  parts_.queue.wake();
}

Nanos Ownership::next_update() const {
  if (is_over_) return never;
  if (must_read_ || (directory_.is_clustered() && epoch_ != 0 && parts_.catalog.has_changes())) return 0;
  if (directory_.is_clustered()) return read_at_ + (directory_.options.lease / 10);
  return epoch_ != 0 ? never : read_at_ + nanos(StoreCalls::pause_after_failure);
}

Task<> Ownership::read() {
  bool is_outdated = std::exchange(must_read_, false);
  const Nanos began = parts_.clock.steady();
  std::map<std::string, Value> records = co_await store_.read_all(store_.keys.leases());
  if (epoch_ != 0 && records[lease_key_] != stored_record_) lose();
  for (const auto& [key, value] : records)
    is_outdated |= read_as<LeaseRecord>(value).value_or(LeaseRecord()).head_version > head_.version;
  for (const auto& [epoch, member] : head_.members) is_outdated |= !records.contains(store_.keys.lease(epoch, member));
  if (is_outdated || epoch_ == 0) co_await read_head();
  watch_leases(records, began);
  read_at_ = began;
}

Task<> Ownership::read_head() {
  Value stored = co_await store_.insist(store::Get{store_.keys.head()});
  if (stored.encoded() == stored_head_.encoded() && !stored.is_null()) co_return;
  std::optional<Head> head = read_as<Head>(stored);
  if (!head || head->identity != identity_ || head->format != format_version || !is_sound(*head))
    co_return give_up("it has been replaced; restart this node");
  // Before any shard is opened, whose records may have them.
  if (schemas_version_ != head->schemas_version) {
    for (const auto& [key, value] : co_await store_.read_all(store_.keys.schemas())) {
      try {
        parts_.catalog.load(value.as<StoredSchema>());
      } catch (const std::exception& error) {  // which is then the trouble of its own entities alone
        parts_.log(Level::error, "the store's entry {} is no schema: {}", key, error.what());
      }
    }
    schemas_version_ = head->schemas_version;
  }
  if (epoch_ != 0 && !head->members.contains(epoch_)) lose();
  stored_head_ = std::move(stored);
  adopt(std::move(*head));
}

void Ownership::watch_leases(const std::map<std::string, Value>& records, Nanos began) {
  const Nanos now = parts_.clock.steady();
  std::erase_if(sightings_, [&](const auto& seen) { return !head_.members.contains(seen.first); });
  others_counts_ = head_.counts;
  for (const auto& [epoch, member] : head_.members) {
    if (epoch == epoch_) continue;
    const auto found = records.find(store_.keys.lease(epoch, member));
    const Value record = found != records.end() ? found->second : Value();
    others_counts_ += read_as<LeaseRecord>(record).value_or(LeaseRecord()).counts;
    const auto [entry, is_new] = sightings_.try_emplace(epoch);
    Sighting& seen = entry->second;
    const bool has_watched = now - read_at_ < std::max(member.lease, directory_.options.lease) / 2;
    const bool differs = seen.record.encoded() != record.encoded();
    seen.has_changed |= differs && !is_new;
    if (is_new || !has_watched || differs) seen.unchanged_since = now;
    seen.record = record;
    // The tenth is for clocks that run at different rates.
    seen.has_expired = member.lease == 0 || began - seen.unchanged_since >= member.lease + (member.lease / 10);
  }
  publish_counts(record_.counts);
}

void Ownership::publish_counts(const Counts& own) {
  Counts all = others_counts_;
  all += own;
  parts_.catalog.set_counts(all);
  parts_.queue.stored_posts = all.posts;
  parts_.queue.failed_posts = static_cast<std::uint64_t>(std::max<std::int64_t>(all.failed_posts, 0));
}

void Ownership::adopt(Head next) {
  bool has_orphans =
      std::ranges::any_of(head_.members, [&](const auto& member) { return !next.members.contains(member.first); });
  head_ = std::move(next);
  if (epoch_ != 0 && head_.members.at(epoch_).first_post != first_post_)
    parts_.queue.next_post = first_post_ = head_.members.at(epoch_).first_post;
  std::map<std::string, std::vector<Hosting>> others;
  for (const auto& [epoch, member] : head_.members) {
    if (member.writer == writer_ || member.lease == 0 || member.cluster != directory_.options.cluster) continue;
    for (const auto& [kind, hosting] : member.kinds) {
      directory_.kinds.learn(kind);  // so that posts can be made to it, also without a link
      others[kind].push_back(hosting);
    }
  }
  parts_.catalog.set_others(std::move(others));
  for (const std::unique_ptr<EntityKind>& kind : directory_.kinds.declared()) {
    const auto owners = head_.owners.find(kind->name);
    for (Shard& shard : kind->shards) {
      const bool is_owned = epoch_ != 0 && owners != head_.owners.end() && owners->second[shard.number] == epoch_;
      has_orphans |= is_owned && !shard.is_owned;
      shard.is_owned = is_owned;
    }
    kind->owned_shards = static_cast<std::uint64_t>(std::ranges::count(kind->shards, true, &Shard::is_owned));
  }
  listener_.head_changed(has_orphans);
}

// Changing the head

void Ownership::offer(Shard& shard) {
  shard.is_offered = true;
  offered_.push_back(&shard);
  refresh();
}

void Ownership::leave() {
  is_leaving_ = true;
  refresh();
}

Task<> Ownership::update() {
  for (int conflicts = 0; !is_over_; ++conflicts) {
    if (conflicts > 2) co_await store_.pause();
    co_await read();
    if (epoch_ == 0 && is_leaving_) is_over_ = true;
    if (is_over_ || (epoch_ == 0 && has_strangers())) co_return;
    if (co_await change_head()) co_return;
    must_read_ = true;
  }
}

/// Nodes that cannot reach each other must not share out the keys.
bool Ownership::has_strangers() {
  for (const auto& [epoch, member] : head_.members) {
    if (member.cluster == directory_.options.cluster || sightings_.at(epoch).has_expired) continue;
    const Error error = detail::make_error(
        MOLT_REFUSED, fmt::format("node {} of the cluster '{}' has a lease on it, and this node is not in that cluster",
                                  member.name, member.cluster));
    store_.note_outcome(StoreCalls::Side::reads, &error);
    return true;
  }
  return false;
}

bool Ownership::is_short_of_numbers() const noexcept { return parts_.queue.next_post - first_post_ >= post_block / 2; }

Member Ownership::describe_self() {
  const CoreOptions& node = parts_.router.options();
  const EntityOptions& options = directory_.options;
  const bool has_numbers = epoch_ != 0 && !is_short_of_numbers();
  Member self{node.node_name, node.node_id, writer_,    options.cluster,
              options.lease,  is_draining,  is_cut_off, has_numbers ? first_post_ : 0};
  for (const std::unique_ptr<EntityKind>& kind : directory_.kinds.declared())
    self.kinds[kind->name] = directory_.is_clustered() ? listener_.describe(*kind) : Hosting();
  return self;
}

void Ownership::pass_on_offered(Head& next, const std::vector<Shard*>& offered) const {
  std::map<const EntityKind*, Placement> placements;
  for (const Shard* shard : offered) {
    if (!shard->is_owned) continue;
    const Placement& placement = placements.try_emplace(shard->kind, next, shard->kind->name).first->second;
    if (const Epoch heir = placement.heir(epoch_, shard->number))
      next.owners.at(shard->kind->name)[shard->number] = heir;
  }
}

Task<bool> Ownership::change_head() {
  const bool joins = epoch_ == 0;
  const bool leaves = is_leaving_;
  const Member self = describe_self();
  const std::vector<Shard*> offered = offered_;
  const auto schemas = parts_.catalog.changes();
  if (!joins && !leaves && offered.empty() && schemas.empty() && self == head_.members.at(epoch_) &&
      std::ranges::none_of(sightings_, [](const auto& seen) { return seen.second.has_expired; }))
    co_return true;

  Head next = head_;
  ++next.version;
  store::Batch batch{{{store_.keys.head(), {}}}, {{store_.keys.head(), stored_head_}}};
  std::vector<std::string> fenced;
  for (const auto& [epoch, seen] : sightings_) {
    if (!seen.has_expired) continue;
    const Member member = std::move(next.members.extract(epoch).mapped());
    next.counts += read_as<LeaseRecord>(seen.record).value_or(LeaseRecord()).counts;
    batch.expected.push_back({store_.keys.lease(epoch, member), seen.record});
    batch.writes.push_back({batch.expected.back().key, {}});
    if (member.lease != 0 && member.writer != writer_) fenced.push_back(member.name);
  }
  const Epoch epoch = joins ? ++next.last_epoch : epoch_;
  std::optional<LeaseRecord> record = LeaseRecord{record_.commit + 1, next.version, record_.counts};
  if (leaves) {
    drop_shards();
    next.members.erase(epoch);
    next.counts += std::exchange(record, std::nullopt).value_or(LeaseRecord()).counts;
  } else {
    next.members[epoch] = self;
    pass_on_offered(next, offered);
  }
  fill_vacancies(next, head_);
  number_posts(next, head_);
  for (const auto& [id, schema] : schemas) batch.writes.push_back({store_.keys.schema(id), Value::of(schema)});
  if (!schemas.empty()) next.schemas_version = next.version;
  const Value encoded = batch.writes.front().value = Value::of(next);

  const std::string key = store_.keys.lease(epoch, self);
  if (!co_await write(std::move(batch), key, record)) co_return false;
  for (const std::string& name : fenced)
    parts_.log(Level::warn, "the lease of node {} has lapsed, and its entities pass to the others", name);
  if (joins) store_.note_outcome(StoreCalls::Side::reads, nullptr);
  is_over_ |= leaves;
  epoch_ = is_over_ ? 0 : epoch;
  lease_key_ = key;
  stored_head_ = encoded;
  schemas_version_ = next.schemas_version;
  parts_.catalog.forget_changes(schemas);
  for (Shard* shard : offered) shard->is_offered = false;
  std::erase_if(offered_, [](const Shard* shard) { return !shard->is_offered; });
  std::erase_if(sightings_, [](const auto& seen) { return seen.second.has_expired; });
  adopt(std::move(next));
  listener_.has_news();
  co_return true;
}

// Writing

Nanos Ownership::next_renewal() const noexcept {
  return directory_.is_clustered() && epoch_ != 0 ? renewed_at_ + (directory_.options.lease / 5) : never;
}

Task<bool> Ownership::commit(std::vector<store::Entry> writes, Counts counts) {
  if (epoch_ == 0) co_return false;
  // From here on, since a release must reckon with records that are about to be stored.
  if (counts.records != record_.counts.records) {
    Counts early = record_.counts;
    early.records = counts.records;
    publish_counts(early);
  }
  const Nanos lease_end = directory_.lease_end;
  LeaseRecord record{record_.commit + 1, head_.version, std::move(counts)};
  if (!co_await write({std::move(writes), {}}, lease_key_, std::move(record)) || epoch_ == 0) co_return false;
  publish_counts(record_.counts);
  if (directory_.is_clustered() && parts_.clock.steady() >= lease_end) listener_.has_news();
  if (is_short_of_numbers()) must_read_ = true;
  co_return true;
}

Task<bool> Ownership::write(store::Batch batch, std::string key, std::optional<LeaseRecord> record) {
  const bool may_conflict = !batch.expected.empty();
  const Value encoded = record ? Value::of(*record) : Value();
  batch.writes.push_back({key, encoded});
  batch.expected.push_back({key, stored_record_});
  const Nanos began = parts_.clock.steady();
  for (;; co_await store_.pause()) {
    const Result<bool> applied = co_await store_.ask(batch);
    if (applied && *applied) break;
    if (!applied) store_.note_outcome(StoreCalls::Side::writes, &applied.error());
    const Value found = co_await store_.insist(store::Get{key});
    // A store may show a write that it has failed, as when its file is lost. Only its own word makes that one safe.
    if (found == encoded && co_await store_.insist(store::Batch{{{key, found}}, {{key, found}}})) break;
    if (found != batch.expected.back().value) co_return lose(), false;
    // What else it expects never comes back, so no earlier copy of it can be applied either.
    if (applied && may_conflict) co_return false;
  }
  if (is_over_) co_return false;
  ++parts_.queue.commits;
  store_.note_outcome(StoreCalls::Side::writes, nullptr);
  stored_record_ = encoded;
  if (record) {
    record_ = std::move(*record);
    renewed_at_ = began;
    directory_.lease_end = began + directory_.options.lease;
  }
  co_return true;
}

// Losing

void Ownership::drop_shards() {
  directory_.lease_end = 0;
  for (const std::unique_ptr<EntityKind>& kind : directory_.kinds.declared()) {
    for (Shard& shard : kind->shards) shard.is_owned = shard.is_offered = false;
    kind->owned_shards = 0;
  }
  offered_.clear();
  listener_.head_changed(false);  // which ends their access first
  directory_.end_term();
}

void Ownership::lose() {
  if (is_over_) return;
  if (!directory_.is_clustered()) {
    return give_up(
        "another node has written to it, or it has been replaced; restart this node once it has the store to itself");
  }
  parts_.log(Level::warn, "this node's lease has lapsed, and its entities have passed to the others");
  epoch_ = 0;
  record_ = {};
  stored_record_ = {};
  must_read_ = true;
  drop_shards();
}

void Ownership::give_up(const std::string& cause) {
  if (std::exchange(is_over_, true)) return;
  const Error error = detail::make_error(MOLT_REFUSED, cause);
  store_.note_outcome(StoreCalls::Side::writes, &error);
  parts_.queue.give_up();
  directory_.close(parts_.queue.describe_trouble(StoreCalls::Side::writes));
  epoch_ = 0;
  drop_shards();
  listener_.has_news();
}

}  // namespace molt::host::entity
