// What an upgrade does to one service, in that service's turn.
#pragma once

#include "upgrade/crossing.hpp"

namespace molt::host {

/// Its state, as its own build has it.
Result<std::string> save_state(Service& service);

/// Lets an upgrade call off a move that is under way.
class MovePermit {
 public:
  virtual ~MovePermit() = default;
  [[nodiscard]] virtual bool is_valid() const = 0;
  /// The last step before the commit. After true, the move can no longer be called off.
  virtual bool redeem() = 0;
};

/// Replaces the instance of a service that is quiet. If that fails, the old one resumes, and nothing that the new one
/// did is left. The error is handler_failed if the new build is to blame.
Result<> move_service(Service& service, const std::shared_ptr<Generation>& next, const Crossing& crossing,
                      MovePermit& permit);

}  // namespace molt::host
