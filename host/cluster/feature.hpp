#pragma once

#include "core/feature.hpp"

namespace molt::host {

/// The way to other nodes. Without `[cluster]` it starts no thread and opens no socket.
std::unique_ptr<Feature> make_cluster(const FeatureParts& parts);

}  // namespace molt::host
