#pragma once

#include "core/feature.hpp"

#if __has_include("net/feature.hpp")
#include "net/feature.hpp"
#endif
#if __has_include("blobs/feature.hpp")
#include "blobs/feature.hpp"
#endif
#if __has_include("cluster/feature.hpp")
#include "cluster/feature.hpp"
#endif

namespace molt::host {

inline std::vector<std::unique_ptr<Feature>> make_features([[maybe_unused]] const FeatureParts& parts) {
  std::vector<std::unique_ptr<Feature>> features;
#if __has_include("net/feature.hpp")
  features.push_back(make_net(parts));
#endif
#if __has_include("blobs/feature.hpp")
  features.push_back(make_blobs(parts.core));
#endif
#if __has_include("cluster/feature.hpp")
  features.push_back(make_cluster(parts));
#endif
  return features;
}

}  // namespace molt::host
