#pragma once

#include "admin/commands.hpp"

namespace molt::host {

class MessageNames;
namespace entity {
class Entities;
}

/// erase, entities, posts and drain, and `state` for an entity that is not live. `entities` is null for a node that has
/// none, where they say so.
void add_entity_commands(Commands& commands, entity::Entities* entities, const MessageNames& message_names);

}  // namespace molt::host
