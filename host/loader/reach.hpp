#pragma once

#include <set>

#include "loader/elf.hpp"

namespace molt::host {

/// What a build can leave in the process, outside its own file. It goes by what the build imports, so it errs towards
/// too much.
struct Reach {
  /// Why its code may be reached after its last service has gone, so that it can never be unmapped. Empty if it cannot.
  std::string why_kept;
  /// What it may share with other builds: libraries, by file name, and the room for static TLS.
  std::set<std::string> shared;
};

/// `libraries` are the paths of those that loading it adds to this program's.
Reach reach_of(const ElfFacts& facts, const std::vector<std::string>& libraries);

}  // namespace molt::host
