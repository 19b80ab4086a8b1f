#pragma once

#include <string>
#include <vector>

#include "base/clock.hpp"

namespace molt::host {

/// One [[entity]].
struct KindOptions {
  std::string name;
  std::string module;
  Nanos idle = 0;
  /// 0 for always.
  Nanos save = 0;
};

struct EntityOptions {
  std::vector<KindOptions> kinds;
  /// The service that holds the entities.
  std::string store = "store";
  std::uint64_t max_entities = 1'000'000;
  std::uint64_t max_posts = 10'000'000;
};

}  // namespace molt::host
