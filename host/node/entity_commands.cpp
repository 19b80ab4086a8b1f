#include "node/entity_commands.hpp"

#include <fmt/chrono.h>

#include "core/message_names.hpp"
#include "entity/entities.hpp"
#include "schema/json.hpp"
#include "schema/words.hpp"

namespace molt::host::entity {
namespace {

constexpr std::size_t most_keys_listed = 100'000;
constexpr std::size_t most_posts_listed = 1000;

/// In a cluster, this node hears late of the others' changes.
void update_counts(Entities& entities) {
  const Directory& directory = entities.directory();
  if (directory.is_clustered()) entities.store().flush(directory.parts.router.options().call_timeout);
}

const EntityKind& find_kind(Directory& directory, const std::string& name) {
  Words known;
  for (const std::unique_ptr<EntityKind>& kind : directory.kinds.declared()) {
    if (kind->name == name) return *kind;
    known.push_back(kind->name);
  }
  throw detail::make_error(MOLT_NO_SERVICE,
                           fmt::format("no [[entity]] is named '{:.64}'{}", name, suggestion(name, known)));
}

void check_name(Directory& directory, const std::string& name) {
  if (const molt_status status = directory.check_name(name); status != MOLT_OK)
    throw detail::make_error(status, directory.explain(status, name));
}

/// It starts nothing, so it also shows a state that no build can load.
Json stored_state(Entities& entities, const std::string& name) {
  check_name(entities.directory(), name);
  const Value stored = entities.store().get(entities.store().keys().entity(name));
  if (stored.is_null()) throw detail::make_error(MOLT_NO_SERVICE, name + " is not live, and has nothing stored");
  const std::optional<Record> record = read_as<Record>(stored);
  if (record && record->schema != 0) return decode_to_json(record->state);
  throw detail::make_error(MOLT_REFUSED, fmt::format("what is stored for {} is not an entity's record", name));
}

Json erase(Entities& entities, const std::string& name) {
  Directory& directory = entities.directory();
  check_name(directory, name);
  const CoreOptions& options = directory.parts.router.options();
  const std::string had_record = entities.store().await([&](const Caller& caller) { directory.erase(name, caller); },
                                                        later(options.policy.stop_timeout, options.call_timeout));
  return detail::decode<bool>(had_record) ? "erased " + name : name + " had nothing stored";
}

Json list_entities(Entities& entities, const EntityKind& kind, const std::string& prefix) {
  update_counts(entities);
  const std::string first = kind.name + "/" + prefix;
  const std::size_t key_at = kind.name.size() + 1;
  struct Row {
    bool is_live = false;
    std::optional<Record> record;
    std::size_t bytes = 0;
  };
  std::map<std::string, Row> rows;
  const std::size_t name_at = entities.store().keys().entity("").size();
  if (prefix.size() <= longest_key) {
    entities.store().scan(entities.store().keys().entity(first), [&](const store::Entry& entry) {
      Row& row = rows[entry.key.substr(name_at + key_at)];
      if ((row.record = read_as<Record>(entry.value))) row.bytes = std::exchange(row.record->state, {}).size();
      return rows.size() <= most_keys_listed;
    });
  }
  for (const std::string& name : entities.directory().live(kind, first)) rows[name.substr(key_at)].is_live = true;

  const std::uint64_t stored = entities.count_stored(kind);
  const std::uint64_t live = kind.live;
  Json result{{"summary", fmt::format("{}: {} stored, {} live", kind.name, stored, live)},
              {"stored", stored},
              {"live", live},
              {"entities", Json::array()}};
  const Router& router = entities.directory().parts.router;
  const Words owners = entities.directory().is_clustered()
                           ? entities.store().ask_worker(ListOwners{kind.name}, router.options().call_timeout)
                           : Words();
  if (!owners.empty()) {
    result["shards"] = kind.owned_shards.load();
    result["summary"] = fmt::format("{}: {} stored; this node has {} of {} shards, with {} live", kind.name, stored,
                                    kind.owned_shards.load(), shard_count, live);
  }
  for (const auto& [key, row] : rows) {
    if (result["entities"].size() == most_keys_listed) {
      result["warning"] = fmt::format("only the first {} are listed; give a longer --prefix", most_keys_listed);
      break;
    }
    const std::uint32_t version = row.record ? entities.directory().parts.catalog.version_of(row.record->schema) : 0;
    result["entities"].push_back({{"key", key},
                                  {"live", row.is_live},
                                  {"state_version", version != 0 ? Json(version) : Json()},
                                  {"bytes", row.record ? Json(row.bytes) : Json()}});
    if (owners.empty()) continue;
    const std::string& owner = owners.at(shard_number(key));
    result["entities"].back()["node"] = owner;
    if (owner != router.options().node_name) result["entities"].back()["live"] = nullptr;
  }
  return result;
}

Json migrate(Entities& entities, const EntityKind& kind, const Request& request) {
  if (request.has("--prefix")) throw Error(usage_error, "--migrate is for all of a kind, and takes no --prefix");
  const Entities::Migration migration = entities.migrate(kind, [&](std::uint64_t done) {
    if (request.progress && done % 10'000 == 0) request.progress(fmt::format("migrated {}", done));
  });
  const std::string summary = fmt::format("{}: {} migrated, {} left", kind.name, migration.migrated, migration.left);
  Json result{
      {"summary", summary}, {"migrated", migration.migrated}, {"left", migration.left}, {"failures", Json::array()}};
  for (const auto& [key, cause] : migration.failures) result["failures"].push_back({{"key", key}, {"error", cause}});
  if (migration.left != 0) throw PartialFailure(summary, std::move(result));
  return result;
}

Json list_posts(Entities& entities, const MessageNames& names, bool failed) {
  update_counts(entities);
  const StoreQueue& queue = entities.directory().parts.queue;
  const Keys& keys = entities.store().keys();
  Json rows = Json::array();
  for (const std::string& prefix : failed ? Words{keys.failed_posts()} : Words{keys.posts(false), keys.posts(true)}) {
    entities.store().scan(prefix, [&](const store::Entry& entry) {
      if (rows.size() == most_posts_listed) return false;
      const Post post = read_as<Post>(entry.value).value_or(Post{.error = "it is no post"});
      if (entry.key == keys.cancel(post.id)) return true;
      const Json due =
          post.id.due != 0 ? Json(fmt::format("{:%FT%TZ}", fmt::gmtime(post.id.due / 1'000'000'000))) : Json();
      Json& row = rows.emplace_back(
          Json{{"from", post.from}, {"to", post.id.to}, {"message", names.of(post.type)}, {"due", due}});
      constexpr std::size_t longest_body = 4096;
      const std::optional<Value> body = post.payload.size() <= longest_body ? read_encoded(post.payload) : std::nullopt;
      row["body"] = body ? decode_to_json(body->encoded(), BytesAs::text_if_printable) : Json();
      if (failed) row["error"] = post.error;
      return true;
    });
  }
  const std::uint64_t pending = queue.pending_posts();
  const std::uint64_t set_aside = queue.failed_posts;
  Json result{{"summary", fmt::format("{} pending, {} failed", pending, set_aside)},
              {"pending", pending},
              {"failed", set_aside}};
  if (rows.size() == most_posts_listed)
    result["warning"] = fmt::format("only the first {} are listed", most_posts_listed);
  result["posts"] = std::move(rows);
  return result;
}

Json retry_posts(Entities& entities) {
  const std::uint64_t count = entities.store().ask_worker(RetryPosts{true}, nanos(std::chrono::minutes(1)));
  return {{"summary", fmt::format("{} pending again", count)}, {"retried", count}};
}

Json drain(Entities* entities, const Request& request) {
  if (entities == nullptr || !entities->directory().is_clustered())
    throw detail::make_error(MOLT_REFUSED, "this node has no [cluster], so its entities have nowhere to go");
  const DrainReport report = entities->drain({request.duration("--timeout", nanos(std::chrono::minutes(1)))});
  const std::string summary = report.shards == 0
                                  ? fmt::format("drained: {} live entities have moved", report.moved)
                                  : fmt::format("{} live entities have moved, and {} are left, in {} shards: {}",
                                                report.moved, report.live, report.shards, report.cause);
  Json result{{"summary", summary},
              {"moved", report.moved},
              {"live", report.live},
              {"shards", report.shards},
              {"left", Json::array()}};
  for (const auto& [name, cause] : report.left) result["left"].push_back({{"entity", name}, {"why", cause}});
  if (report.shards != 0) throw PartialFailure(summary, std::move(result));
  return result;
}

}  // namespace
}  // namespace molt::host::entity

namespace molt::host {

void add_entity_commands(Commands& commands, entity::Entities* entities, const MessageNames& message_names) {
  const auto all = [entities]() -> entity::Entities& {
    if (entities == nullptr || !entities->has_kinds())
      throw detail::make_error(MOLT_REFUSED, "this node has no [[entity]]");
    return *entities;
  };
  commands.add({"erase KIND/KEY", "Stop an entity, and remove its stored state",
                [all](const Request& r) { return entity::erase(all(), r.get("KIND/KEY")); }, true});
  commands.add({"entities KIND [--prefix TEXT] [--migrate]",
                "List a kind's entities, or store them all in the current schema",
                [all](const Request& r) {
                  const entity::EntityKind& kind = entity::find_kind(all().directory(), r.get("KIND"));
                  return r.has("--migrate") ? entity::migrate(all(), kind, r)
                                            : entity::list_entities(all(), kind, r.get("--prefix"));
                },
                true});
  commands.add({"posts [--failed] [--retry]", "List the pending or the failed posts, or deliver the failed ones again",
                [all, &message_names](const Request& r) {
                  return r.has("--retry") ? entity::retry_posts(all())
                                          : entity::list_posts(all(), message_names, r.has("--failed"));
                },
                true});
  commands.add({"drain [--timeout 1min]", "Move this node's entities to the others, and take no more",
                [entities](const Request& r) { return entity::drain(entities, r); }, true});
  if (entities == nullptr || !entities->has_kinds()) return;
  Command state = commands.all().at("state");
  state.run = [entities, of_service = state.run](const Request& r) {
    const std::string name = r.get("SERVICE");
    if (!entities->routes().covers(name)) return of_service(r);
    try {
      return of_service(r);
    } catch (const Error& error) {  // it is not live, or is starting or ending
      if (error.code() == molt_status_code(MOLT_TIMEOUT)) throw;
      return entity::stored_state(*entities, name);
    }
  };
  commands.add(std::move(state));
}

}  // namespace molt::host
