#pragma once

#include <set>

#include "schema/peers.hpp"

namespace molt::host {

/// One module's place among the moves of a release. Modules go by their index.
struct OrderedModule {
  std::size_t module = 0;
  /// Those that must have moved before it.
  std::set<std::size_t> awaited;
  /// Those that should have too, but are waiting for it in a cycle.
  std::set<std::size_t> overtaken;
  /// Those whose new builds need its new build, directly or not.
  std::set<std::size_t> dependants;
};

/// A handler gains a message before its senders do, and loses it after them. Each module is given as its builds that
/// change.
std::vector<OrderedModule> order_moves(const std::vector<std::vector<Peer>>& modules);

}  // namespace molt::host
