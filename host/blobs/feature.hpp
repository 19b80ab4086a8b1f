#pragma once

#include "core/feature.hpp"

namespace molt::host {

/// The extension that molt/blobs_abi.h describes. It has no thread.
std::unique_ptr<Feature> make_blobs(Core& core);

}  // namespace molt::host
