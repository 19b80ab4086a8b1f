// What modules send, against what other modules handle.
#pragma once

#include "schema/changes.hpp"

namespace molt::host {

/// A build that is running, and the one that its services will have. They are the same if it is not being changed.
struct Peer {
  std::string module;
  const ModuleSchema* before = nullptr;
  const ModuleSchema* after = nullptr;
};

/// Something that passes between two modules today, and would be lost.
struct Breach {
  std::string sender;
  std::string handler;
  Change change;
};

/// Between peers of different modules.
std::vector<Breach> find_breaches(const std::vector<Peer>& peers);
/// Between the services of one module, while some have moved and some have not.
std::vector<Breach> find_breaches_while_moving(const Peer& peer);

/// For builds that start together, with no past to go by: a line for each message that seems to have been changed at
/// one end only.
std::vector<std::string> find_disagreements(const std::vector<Peer>& peers);

/// Whether messages between the two would lose something if `second` moved before `first`.
bool must_move_before(const Peer& first, const Peer& second);

}  // namespace molt::host
