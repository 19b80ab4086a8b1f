// The [[module]] tables of a node's file, at its start and in `apply`.
#pragma once

#include "config/node_file.hpp"
#include "node/supervisor.hpp"
#include "upgrade/placement.hpp"

namespace molt::host {

/// Checks them, and returns them all. They take effect at once for the modules that are not loaded yet.
OptionsByModule load_module_options(Loader& loader, const NodeFile& file);

/// Has them take effect for the others. A module whose `isolate` has changed has its services moved.
std::vector<Supervisor::Step> apply_module_options(Loader& loader, Placer& placer, const OptionsByModule& wanted,
                                                   bool dry_run);

}  // namespace molt::host
