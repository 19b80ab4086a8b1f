#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/service/policy.hpp"

namespace molt::host {

class Durability;

/// A shutdown stops services in this order. An internal one is the node's own: nothing lists it, or finds it.
enum class Rank : std::uint8_t { launched, unique, configured, internal };

/// What to start.
struct Launch {
  std::string module;
  std::vector<std::string> names;
  /// Encoded; empty for the module's defaults.
  std::string config;
  /// A unique launch joins the service that has its first name, if there is one.
  Rank rank = Rank::launched;
  /// Null for the node's.
  std::shared_ptr<const Policy> policy;
  /// Null for a service whose state lives in memory.
  std::shared_ptr<Durability> durability;
};

/// How a service ended.
struct Ending {
  /// Empty after an orderly end.
  std::string failure;
  std::vector<std::string> names;
};

}  // namespace molt::host
