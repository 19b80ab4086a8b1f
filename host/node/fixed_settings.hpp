// What a node takes from its file at its start, and cannot change while it runs.
#pragma once

#include "config/settings.hpp"
#include "core/options.hpp"

namespace molt::host {

/// With a new, random node id.
CoreOptions core_options(const Settings& settings);

/// The keys that differ, of those that a running node cannot change.
std::vector<std::string> keys_needing_restart(const Settings& running, const Settings& wanted);

}  // namespace molt::host
