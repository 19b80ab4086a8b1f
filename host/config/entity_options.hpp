#pragma once

#include <string>
#include <vector>

#include "base/clock.hpp"

namespace molt::host {

/// The module, and the name, of the store that entities get unless the node's file names another.
inline constexpr const char* standard_store = "store";

/// One [[entity]].
struct KindOptions {
  std::string name;
  std::string module;
  Nanos idle = 0;
  /// 0 for always.
  Nanos save = 0;
};

struct EntityOptions {
  /// Of one node, and of a cluster.
  static constexpr std::size_t most_kinds = 256;

  std::vector<KindOptions> kinds;
  /// The service that holds the entities.
  std::string store = standard_store;
  std::uint64_t max_entities = 1'000'000;
  std::uint64_t max_posts = 10'000'000;
  /// Empty and 0 for a node without a cluster, which needs no lease.
  std::string cluster;
  Nanos lease = 0;
};

}  // namespace molt::host
