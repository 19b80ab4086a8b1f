#pragma once

#include "loader/build_file.hpp"
#include "upgrade/report.hpp"

namespace molt::host {

/// The states of a module that no running service has, since they are in a store. entity/ has them.
class StoredStates {
 public:
  /// Their part in one module's release, until it is destroyed.
  class Part {
   public:
    virtual ~Part() = default;

    /// What the target would lose of them. Throws if it cannot take them, whatever is dropped. It may start services,
    /// for the release to move.
    virtual std::vector<Change> plan(bool is_on_trial) = 0;
    /// Before the target runs. `way_back` is null unless it is on trial or a canary. Throws if that cannot be noted.
    virtual void admit(const BuildFile* way_back) = 0;
    /// After the moves. Returns a warning, or nothing.
    virtual std::string finish() = 0;
  };

  virtual ~StoredStates() = default;

  /// Null if the module has none. The arguments must outlive the result.
  virtual std::unique_ptr<Part> join(const BuildFile& target, const UpgradeRequest& request) = 0;
};

}  // namespace molt::host
