#pragma once

#include "blobs/feature.hpp"
#include "cluster/feature.hpp"
#include "net/feature.hpp"

namespace molt::host {

inline std::vector<std::unique_ptr<Feature>> make_features(const FeatureParts& parts) {
  std::vector<std::unique_ptr<Feature>> features;
  features.push_back(make_net(parts));
  features.push_back(make_blobs(parts.core));
  features.push_back(make_cluster(parts));
  return features;
}

}  // namespace molt::host
