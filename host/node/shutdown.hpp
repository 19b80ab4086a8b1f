#pragma once

#include <string>
#include <vector>

#include "core/clock.hpp"
#include "core/message.hpp"

namespace molt::host {

class Core;

struct Stopped {
  /// Those that had not ended by the deadline.
  std::vector<std::string> late;
  /// What went wrong for those that had.
  std::vector<std::string> failures;

  /// Empty if all went well.
  [[nodiscard]] std::string failure() const;
};

/// Asks them all to stop, and waits until they have. The deadline is on the steady clock.
Stopped stop_together(Core& core, const std::vector<ServiceId>& services, Nanos deadline);

/// Stops launched services and then unique ones, newest first, and then `configured` in reverse. The logger is left.
Stopped stop_in_order(Core& core, const std::vector<ServiceId>& configured, Nanos deadline);

}  // namespace molt::host
