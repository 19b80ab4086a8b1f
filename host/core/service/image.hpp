#pragma once

#include <cstdint>
#include <string>

namespace molt::host {

/// A service's saved `state`: all that another instance needs, besides the config, to take its place.
struct Image {
  /// The state_version that it is written in.
  std::uint32_t version = 1;
  std::string state;
};

}  // namespace molt::host
