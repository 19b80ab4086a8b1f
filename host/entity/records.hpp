// What entities keep in the store. docs/entities.md gives the format, which is a lasting one.
#pragma once

#include <fmt/compile.h>

#include <map>
#include <molt/services/store.hpp>

namespace molt::host::entity {

inline constexpr std::uint32_t format_version = 1;
/// A user's keys may begin with this too. So the head is known by its value, and takes the first number that is free.
inline constexpr std::string_view head_prefix = "molt/head/";
inline constexpr std::string_view head_mark = "the head of molt's entities";

/// A hash of a kind's name, a state version and that state's type. Never 0.
using SchemaId = std::uint64_t;

/// Every Batch expects the last head, and writes the next. So it is applied at most once, and only by one node.
struct Head {
  std::string mark;
  std::uint32_t format = 0;
  /// Random, and a part of all the other keys.
  std::string identity;
  std::uint64_t commit = 0;
  /// Random for each run of a node, which tells its commits from another's of the same number.
  std::uint64_t writer = 0;
  std::uint64_t next_post = 1;
  std::uint64_t posts = 0;
  std::uint64_t failed_posts = 0;
  /// How many records each schema has.
  std::map<SchemaId, std::uint64_t> records;
};
MOLT_STRUCT(Head, mark, format, identity, commit, writer, next_post, posts, failed_posts, records)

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
};
MOLT_STRUCT(StoredSchema, kind, version, state, dropped, way_back, previous)

struct Post {
  static constexpr std::size_t longest_error = 512;

  /// At least the size of its entry, also with an error.
  [[nodiscard]] std::size_t weight() const noexcept {
    return payload.size() + from.size() + to.size() + longest_error + 256;
  }

  PostId id;
  std::string from;
  std::string to;
  std::uint64_t type = 0;
  Bytes payload;
  /// Why it was set aside.
  std::string error;
};
MOLT_STRUCT(Post, id, from, to, type, payload, error)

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

/// The keys of one store. Those of posts sort by time, and then in the order of posting.
class Keys {
 public:
  Keys() = default;
  Keys(std::string head_key, std::string_view identity)
      : head_(std::move(head_key)), prefix_(fmt::format("molt/{}/", identity)) {}

  [[nodiscard]] const std::string& head() const noexcept { return head_; }
  [[nodiscard]] std::string entity(std::string_view name) const { return joined({prefix_, "entity/", name}); }
  [[nodiscard]] std::string schemas() const { return prefix_ + "schema/"; }
  [[nodiscard]] std::string schema(SchemaId id) const { return fmt::format("{}{:016x}", schemas(), id); }
  [[nodiscard]] std::string posts(bool timed) const { return prefix_ + (timed ? "timed/" : "post/"); }
  [[nodiscard]] std::string post(PostId id) const { return with_id(id.due != 0 ? "timed/" : "post/", id); }
  [[nodiscard]] std::string failed_posts() const { return prefix_ + "failed/"; }
  [[nodiscard]] std::string failed_post(PostId id) const { return with_id("failed/", id); }

 private:
  static std::string joined(std::initializer_list<std::string_view> parts) {
    std::size_t size = 0;
    for (const std::string_view part : parts) size += part.size();
    std::string key;
    key.reserve(size);
    for (const std::string_view part : parts) key += part;
    return key;
  }
  [[nodiscard]] std::string with_id(std::string_view folder, PostId id) const {
    std::array<char, 32> digits{};
    fmt::format_to(digits.data(), FMT_COMPILE("{:016x}{:016x}"), static_cast<std::uint64_t>(id.due), id.number);
    return joined({prefix_, folder, {digits.data(), digits.size()}});
  }

  std::string head_;
  std::string prefix_;
};

}  // namespace molt::host::entity
