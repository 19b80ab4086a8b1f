#pragma once

#include "isolation/death.hpp"
#include "loader/build_file.hpp"

namespace molt::host {

class MessageNames;
class Router;

/// "map-1 crashed in Dash: SIGSEGV at address 0x0"
std::string describe_crash(const Death& death, const std::string& module, const Router& router,
                           const MessageNames& message_names);

/// A child's stack with paths that the node's programs can read. What led into the module's code is left out.
std::vector<Frame> locate_frames(std::vector<Frame> stack, const BuildFile& file);

}  // namespace molt::host
