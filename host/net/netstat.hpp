#pragma once

#include "admin/commands.hpp"

namespace molt::host::net {

class Network;

Command netstat_command(Network& network);

}  // namespace molt::host::net
