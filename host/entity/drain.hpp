#pragma once

#include "entity/mover.hpp"

namespace molt::host::entity {

/// Has this node take no more shards, waits while the Mover passes its own on, and says what is left. For the Worker's
/// turn.
Task<DrainReport> drain(molt::Service& worker, Directory& directory, Ownership& ownership, Mover& mover,
                        DrainNode request);

}  // namespace molt::host::entity
