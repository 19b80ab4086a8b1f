#pragma once

#include "admin/commands.hpp"
#include "core/message.hpp"

namespace molt::host {

class Core;
class Loader;
struct Snapshot;

/// list, stat, launch, stop, kill, signal, call, send, state, tasks, trace and loglevel.
void add_service_commands(Commands& commands, Core& core, Loader& loader);
/// modules, describe, reload, upgrade and rollback.
void add_module_commands(Commands& commands, Core& core, Loader& loader);

/// The service of this node that a name or an address stands for. Throws if there is none.
Snapshot find_service(Core& core, const std::string& word);

struct ModuleSchema;
/// What `describe` and `molt inspect` show.
Json describe_module(const std::string& name, const std::string& build_id, const ModuleSchema& schema);

}  // namespace molt::host
