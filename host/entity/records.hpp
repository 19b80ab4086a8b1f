// What entities keep in the store. docs/entities.md gives the format, which is a lasting one.
#pragma once

#include <fmt/compile.h>

#include <map>
#include <molt/services/store.hpp>
#include <set>

#include "entity/shard.hpp"

namespace molt::host::entity {

inline constexpr std::uint32_t format_version = 2;
/// A user's keys may begin with this too. So the head is known by its value, and takes the first number that is free.
inline constexpr std::string_view head_prefix = "molt/head/";
inline constexpr std::string_view head_mark = "the head of molt's entities";

/// A hash of a kind's name, a state version and that state's type. Never 0.
using SchemaId = std::uint64_t;

/// Numbers each joining of a node. 0 is nobody.
using Epoch = std::uint32_t;

/// One member's share may be negative, since it removes what others have added.
struct Counts {
  void add_records(SchemaId schema, std::int64_t more) {
    if ((records[schema] += more) == 0) records.erase(schema);
  }
  Counts& operator+=(const Counts& more) {
    posts += more.posts;
    failed_posts += more.failed_posts;
    for (const auto& [schema, count] : more.records) add_records(schema, count);
    return *this;
  }

  std::int64_t posts = 0;
  std::int64_t failed_posts = 0;
  std::map<SchemaId, std::int64_t> records;
};
MOLT_STRUCT(Counts, posts, failed_posts, records)

/// How a member runs a kind. A node without a cluster leaves it blank.
struct Hosting {
  /// Of its current build.
  SchemaId schema = 0;
  /// Of the schemas that are stored or run, those that this build loads without loss.
  std::set<SchemaId> reads;
  bool is_releasing = false;
  bool is_on_trial = false;

  friend bool operator==(const Hosting&, const Hosting&) = default;
};
MOLT_STRUCT(Hosting, schema, reads, is_releasing, is_on_trial)

/// A node that runs entities.
struct Member {
  std::string name;
  NodeId node = 0;
  /// Random, so that two nodes that try for one epoch have different lease records.
  std::uint64_t writer = 0;
  /// Empty and 0 for a node without a cluster.
  std::string cluster;
  Nanos lease = 0;
  bool is_draining = false;
  bool is_cut_off = false;
  /// Where the numbers of its posts begin.
  std::uint64_t first_post = 0;
  std::map<std::string, Hosting> kinds;

  friend bool operator==(const Member&, const Member&) = default;
};
MOLT_STRUCT(Member, name, node, writer, cluster, lease, is_draining, is_cut_off, first_post, kinds)

/// Who owns what. Whoever changes it expects the last version.
struct Head {
  std::string mark;
  std::uint32_t format = 0;
  /// Random, and a part of all the other keys.
  std::string identity;
  std::uint64_t version = 0;
  /// The version that last came with a change to the schemas.
  std::uint64_t schemas_version = 0;
  Epoch last_epoch = 0;
  std::uint64_t next_post = 1;
  std::map<Epoch, Member> members;
  /// By kind, and then by shard.
  std::map<std::string, std::vector<Epoch>> owners;
  /// Of the members that are gone.
  Counts counts;
};
MOLT_STRUCT(Head, mark, format, identity, version, schemas_version, last_epoch, next_post, members, owners, counts)

/// Each Batch of a member expects its last one, and writes the next.
struct LeaseRecord {
  std::uint64_t commit = 0;
  /// The latest that it has seen or written.
  std::uint64_t head_version = 0;
  Counts counts;
};
MOLT_STRUCT(LeaseRecord, commit, head_version, counts)

struct Record {
  SchemaId schema = 0;
  /// Above those of all the timers and kept replies that the state may mention.
  std::uint64_t serial = 0;
  Bytes state;
  /// During a trial: the state in the version of the build to go back to, if that is another.
  std::optional<Bytes> previous;
};
MOLT_STRUCT(Record, schema, serial, state, previous)

struct StoredSchema {
  std::string kind;
  std::uint32_t version = 1;
  /// As the module has described it.
  std::string state;
  /// Fields that an upgrade was allowed to lose.
  std::vector<std::string> dropped;
  /// While its build is on trial or a canary, and if it never gets further: the schema to go back to.
  SchemaId way_back = 0;
  /// The type of its records' `previous`.
  std::string previous;

  friend bool operator==(const StoredSchema&, const StoredSchema&) = default;
};
MOLT_STRUCT(StoredSchema, kind, version, state, dropped, way_back, previous)

struct Post {
  static constexpr std::size_t longest_error = 512;

  /// At least the size of its entry, also with an error.
  [[nodiscard]] std::size_t weight() const noexcept {
    return payload.size() + from.size() + id.to.size() + longest_error + 256;
  }

  PostId id;
  std::string from;
  std::uint64_t type = 0;
  Bytes payload;
  /// Why it was set aside.
  std::string error;
};
MOLT_STRUCT(Post, id, from, type, payload, error)

/// Nothing for a value that is no T.
template <class T>
std::optional<T> read_as(const Value& value) try {
  return value.as<T>();
} catch (const Error&) {
  return std::nullopt;
}

/// Nothing for bytes that are no value.
inline std::optional<Value> read_encoded(std::string_view bytes) try {
  return Value::from_encoded(bytes);
} catch (const Error&) {
  return std::nullopt;
}

/// The keys of one store. Those of posts sort by their receiver's shard, then by time, and then in the order of
/// posting. That of a cancel comes just before its post's.
class Keys {
 public:
  Keys() = default;
  Keys(std::string head_key, std::string_view identity)
      : head_(std::move(head_key)), prefix_(fmt::format("molt/{}/", identity)) {}

  [[nodiscard]] const std::string& head() const noexcept { return head_; }
  [[nodiscard]] std::string leases() const { return prefix_ + "lease/"; }
  [[nodiscard]] std::string lease(Epoch epoch, const Member& member) const {
    return fmt::format("{}{:08x}{:016x}", leases(), epoch, member.writer);
  }
  [[nodiscard]] std::string entity(std::string_view name) const { return joined({prefix_, "entity/", name}); }
  [[nodiscard]] std::string schemas() const { return prefix_ + "schema/"; }
  [[nodiscard]] std::string schema(SchemaId id) const { return fmt::format("{}{:016x}", schemas(), id); }
  [[nodiscard]] std::string posts(bool timed) const { return prefix_ + (timed ? "timed/" : "post/"); }
  [[nodiscard]] std::string posts(bool timed, const EntityKind& kind) const { return posts(timed) + kind.name + "/"; }
  [[nodiscard]] std::string posts(bool timed, const Shard& shard) const {
    return fmt::format("{}{:03x}", posts(timed, *shard.kind), shard.number);
  }
  [[nodiscard]] std::string post(const PostId& id) const { return with_id(id.due != 0 ? "timed/" : "post/", id, 'p'); }
  [[nodiscard]] std::string cancel(const PostId& id) const {
    return with_id(id.due != 0 ? "timed/" : "post/", id, 'c');
  }
  [[nodiscard]] std::string failed_posts() const { return prefix_ + "failed/"; }
  [[nodiscard]] std::string failed_post(const PostId& id) const { return with_id("failed/", id, 'p'); }

 private:
  static std::string joined(std::initializer_list<std::string_view> parts) {
    std::size_t size = 0;
    for (const std::string_view part : parts) size += part.size();
    std::string key;
    key.reserve(size);
    for (const std::string_view part : parts) key += part;
    return key;
  }
  [[nodiscard]] std::string with_id(std::string_view folder, const PostId& id, char last) const {
    const std::string_view to = id.to;
    const std::size_t key_at = to.find('/') + 1;
    std::array<char, 36> digits{};
    fmt::format_to(digits.data(), FMT_COMPILE("{:03x}{:016x}{:016x}{}"), shard_number(to.substr(key_at)),
                   static_cast<std::uint64_t>(id.due), id.number, last);
    return joined({prefix_, folder, to.substr(0, key_at), {digits.data(), digits.size()}});
  }

  std::string head_;
  std::string prefix_;
};

}  // namespace molt::host::entity
