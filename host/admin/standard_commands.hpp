#pragma once

#include <molt/address.hpp>

#include "admin/commands.hpp"
#include "core/service/message.hpp"

namespace molt::host {

struct Core;
class Loader;
struct ModuleSchema;
class Router;
class Upgrader;
struct Snapshot;

/// list and stat.
void add_stat_commands(Commands& commands, const Core& core, const Loader& loader);
/// call and send.
void add_message_commands(Commands& commands, Router& router);
/// launch, stop, kill, signal, state, tasks, trace and loglevel.
void add_service_commands(Commands& commands, Core& core, Loader& loader);
/// modules, describe, reload, upgrade, rollback and promote.
void add_module_commands(Commands& commands, Router& router, Loader& loader, Upgrader& upgrader);

/// The service of this node that a name or an address stands for. Throws if there is none.
Snapshot find_service(const Router& router, const std::string& word);
/// That service's address, and a message for it in the schema of its build. Throws if it has no such handler.
std::pair<Address, std::string> encode_message(const Router& router, const std::string& service,
                                               const std::string& name, const std::string& json);
/// The result of `send`, for a message that is encoded. Throws if it is refused.
Json send_for_client(Router& router, const molt_target& to, std::uint64_t type, std::string_view payload);
/// Likewise for `call`. It waits for the reply only as long as the request's client does.
Json call_for_client(Router& router, const Request& request, const molt_target& to, std::uint64_t type,
                     std::string_view payload, Nanos timeout);

/// What `describe` and `molt inspect` show.
Json describe_module(const std::string& name, const std::string& build_id, const ModuleSchema& schema);

}  // namespace molt::host
