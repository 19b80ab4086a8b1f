#pragma once

#include "core/feature.hpp"

namespace molt::host {

struct ClusterSettings;
class Commands;
class Extensions;
class Loader;
class Log;
class Router;
class ServiceTable;

/// What a cluster uses of its node.
struct ClusterParts {
  Router& router;
  Log& log;
  const ServiceTable& services;
  Extensions& extensions;
  Loader& loader;
  Commands& commands;
};

/// The way to other nodes. The settings must outlive it.
std::unique_ptr<Feature> make_cluster(const ClusterParts& parts, const ClusterSettings& settings);
/// For a node without `[cluster]`: the cluster's commands, each of which says so.
void add_cluster_refusals(Commands& commands);

}  // namespace molt::host
