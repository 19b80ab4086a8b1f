#pragma once

#include "core/feature.hpp"

namespace molt::host {

class Extensions;
class Router;

/// The extension that molt/blobs_abi.h describes. It has no thread.
std::unique_ptr<Feature> make_blobs(Extensions& extensions, const Router& router);

}  // namespace molt::host
