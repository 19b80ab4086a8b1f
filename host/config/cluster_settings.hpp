#pragma once

#include <molt/value.hpp>

namespace molt::host {

/// The `[cluster]` table.
struct ClusterSettings {
  std::vector<std::string> servers{"nats://127.0.0.1:4222"};
};
MOLT_STRUCT(ClusterSettings, servers)

}  // namespace molt::host
