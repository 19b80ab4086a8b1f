#pragma once

#include "admin/commands.hpp"

namespace molt::host::net {

class Reactor;

Command netstat_command(Reactor& reactor);

}  // namespace molt::host::net
