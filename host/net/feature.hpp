#pragma once

#include "core/feature.hpp"

namespace molt::host {

class Commands;
class Extensions;
class Log;
class Router;

/// A node's sockets: the "net" extension, its threads, and the `netstat` command.
std::unique_ptr<Feature> make_net(Extensions& extensions, Router& router, Log& log, Commands& commands,
                                  unsigned threads);

}  // namespace molt::host
