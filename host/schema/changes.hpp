#pragma once

#include "schema/schema.hpp"

namespace molt::host {

/// One difference between a type as it is written and as it is read, such as by two builds of a module.
struct Change {
  enum class Kind : std::uint8_t {
    other,
    unkept,    ///< the reader has no Unknown, so what is in the writer's is lost, if anything is
    added,     ///< a field that is not written: it takes its default
    skipped,   ///< a field that the reader does not know
    kept,      ///< the same, but the reader keeps it as unknown
    rejected,  ///< an enumerator, alternative or message that the reader does not know
    narrowed,  ///< some values do not fit
    retyped,   ///< no value fits
  };

  /// "state", "message" or "config".
  std::string part;
  /// What --drop calls it: "players.score", "Add", "Add.amount", "Add.reply".
  std::string field;
  std::string what;
  /// Something that is stored or sent today would be lost, or might no longer fit.
  bool loses = false;
  Kind kind = Kind::other;
};

/// What --drop calls the fields that a struct keeps as unknown.
inline constexpr std::string_view unknown_fields = "Unknown";

inline std::string field_in(const std::string& outer, std::string_view label) {
  return outer.empty() ? std::string(label) : (outer + ".").append(label);
}

/// Whether it is that field, or a part of it.
inline bool is_within(std::string_view field, std::string_view outer) {
  return field.starts_with(outer) && (field.size() == outer.size() || field[outer.size()] == '.');
}

/// Whether every value of one scalar type is read back whole as the other.
bool widens(const Type& from, const Type& to);

/// Each change's field begins with `field`, the name of the value that has these types.
std::vector<Change> compare(const Type& from, const Type& to, const char* part, const std::string& field);

struct Transition {
  std::vector<Change> changes;
  /// The state version in which the old build saves and the new one restores. None if they have none in common.
  std::optional<std::uint32_t> state_version;
  /// That version, as each of the two schemas has it.
  const Type* saved = nullptr;
  const Type* restored = nullptr;
};

Transition compare(const ModuleSchema& from, const ModuleSchema& to);

}  // namespace molt::host
