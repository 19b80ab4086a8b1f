#pragma once

#include "admin/commands.hpp"

namespace molt::host::net {

class Hub;

Command netstat_command(Hub& hub);

}  // namespace molt::host::net
