#include "upgrade/check.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace molt::host {

Compatibility check_move(const Build& from, const Build& to, const std::vector<std::string>& drop) {
  if (from.schema.other_members) {
    return {.obstacle =
                "it has data members besides config, state and transient, which a move would reset (or it has a "
                "constructor or private data, and padding that could hide one); use reload"};
  }
  if (from.code.save == nullptr || to.code.restore == nullptr)
    return {.obstacle = "its module has no save or restore; use reload"};

  const Transition transition = compare(from.schema, to.schema);
  Compatibility result{.changes = transition.changes, .state_version = transition.state_version.value_or(0)};
  std::vector<std::string> losses;
  std::string flags;
  for (const Change& change : transition.changes) {
    const auto covers = [&](const std::string& dropped) {
      return change.field == dropped || change.field.starts_with(dropped + ".");
    };
    if (!change.loses || std::ranges::any_of(drop, covers)) continue;
    losses.push_back(fmt::format("{} {} ({})", change.part, change.field, change.what));
    flags += " --drop " + change.field;
  }
  if (!transition.state_version) {
    result.loss = fmt::format("the newer build has no migration from state version {} to {}", from.schema.state_version,
                              to.schema.state_version);
  } else if (!losses.empty()) {
    result.loss = fmt::format("it would lose {}; migrate that, or accept it with{}", fmt::join(losses, ", "), flags);
  }
  return result;
}

}  // namespace molt::host
