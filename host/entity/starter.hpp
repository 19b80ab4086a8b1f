#pragma once

#include "entity/writer.hpp"

namespace molt::host::entity {

/// Starts those of these entities that this node serves, and waits until each runs or has failed to. With `migrates`,
/// it then has them stored in their build's schema. Returns those that have failed. For the Worker's turn.
Task<std::vector<Obstacle>> start_entities(molt::Service& worker, Directory& directory, Writer& writer,
                                           std::vector<std::string> names, bool migrates);

}  // namespace molt::host::entity
