#pragma once

#include "core/feature.hpp"

namespace molt::host {

/// A node's sockets: the "net" extension, its thread, and the `netstat` command.
std::unique_ptr<Feature> make_net(const FeatureParts& parts);

}  // namespace molt::host
