#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace molt::host {

/// A service's saved `state`: all that another instance needs, besides the config, to take its place.
struct Image {
  /// The state_version that it is written in.
  std::uint32_t version = 1;
  std::string state;
};

/// What a commit keeps.
struct Images {
  Image own;
  /// For a trial that may have to go back to another state version.
  std::optional<Image> previous;
};

}  // namespace molt::host
