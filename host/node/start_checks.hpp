// Whether a node's builds fit its file and each other, at this start or at the next.
#pragma once

#include "config/node_file.hpp"
#include "loader/loader.hpp"

namespace molt::host {

/// The file's services. It loads their modules, and throws if a config does not fit.
std::vector<ServiceSettings> services_of(Loader& loader, const NodeFile& file, std::vector<std::string>& warnings);
/// Likewise, the configs of its kinds of entities. It also throws if a module cannot be an entity.
std::vector<std::string> entity_configs_of(Loader& loader, const NodeFile& file, std::vector<std::string>& warnings);

/// Throws for a script that cannot be the node's logger.
void check_logger(const Build& logger);

/// Warnings, about the builds that are loaded.
std::vector<std::string> disagreements_in(const Loader& loader);

/// As Upgrader::StartCheck. It reads again the file that the node is `running` on.
std::string check_next_start(const NodeFile& running, const std::map<std::string, Type>& configs);

}  // namespace molt::host
