#pragma once

#include "loader/loader.hpp"
#include "schema/changes.hpp"

namespace molt::host {

/// Whether the services of one build can move to another, going by the two schemas.
struct Compatibility {
  std::vector<Change> changes;
  /// The version in which the state crosses.
  std::uint32_t state_version = 0;
  /// Why these services can never move. It does not keep those of other builds from moving.
  std::string obstacle;
  /// What moving them would lose. It refuses the whole upgrade.
  std::string loss;
};

/// `drop` lists the fields and messages that may be lost.
Compatibility check_move(const Build& from, const Build& to, const std::vector<std::string>& drop);

}  // namespace molt::host
