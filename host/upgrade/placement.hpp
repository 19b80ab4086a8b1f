#pragma once

#include "core/jobs.hpp"
#include "core/log.hpp"
#include "upgrade/report.hpp"
#include "upgrade/trials.hpp"

namespace molt::host {

/// Moves services where no release does: between the node and a generation's own process, as at the end of a trial.
/// Their code stays the same, so there is nothing to check or rehearse. Thread-safe.
class Placer {
 public:
  Placer(Loader& loader, const ServiceTable& services, Router& router, Jobs& jobs, Log& log) noexcept
      : loader_(loader), services_(services), router_(router), jobs_(jobs), log_(log) {}

  /// Ends the trial of this module, and of the rest of its release. Throws if it is not on one.
  UpgradeReport promote(const std::string& module);
  /// For a trial that has failed, or whose time is up.
  void conclude(ReleaseTrial& trial);
  /// Has the module's current generation run where the node's file now says, unless it is on trial.
  UpgradeReport place(const std::string& module);

 private:
  UpgradeReport promote(ReleaseTrial& trial);
  void clear_up_after(ReleaseTrial& failed);

  Loader& loader_;
  const ServiceTable& services_;
  Router& router_;
  Jobs& jobs_;
  Log& log_;
};

}  // namespace molt::host
