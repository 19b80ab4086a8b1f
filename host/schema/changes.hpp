#pragma once

#include "schema/schema.hpp"

namespace molt::host {

/// One difference between two builds of a module.
struct Change {
  /// "state", "message" or "config".
  std::string part;
  /// What --drop calls it: "players.score", "Add", "Add.amount", "Add.reply".
  std::string field;
  std::string what;
  /// Something that is stored or sent today would be lost, or might no longer fit.
  bool loses = false;
};

struct Transition {
  std::vector<Change> changes;
  /// The state version in which the old build saves and the new one restores. None if they have none in common.
  std::optional<std::uint32_t> state_version;
};

Transition compare(const ModuleSchema& from, const ModuleSchema& to);

}  // namespace molt::host
