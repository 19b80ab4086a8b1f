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
  /// These modules' generations that run, or have services, elsewhere than their options say. None that is on trial.
  [[nodiscard]] std::vector<std::shared_ptr<Build>> misplaced(const OptionsByModule& modules) const;
  /// Moves those of one module to where the node's file now says. Returns the services that have not moved.
  std::vector<ModuleReport::Left> place(const std::string& module);

 private:
  UpgradeReport promote(ReleaseTrial& trial);
  /// A handler that is running may be one that hangs. This waits until each has returned, or has crashed the build.
  void await_handlers(const std::vector<std::shared_ptr<Build>>& builds);
  void clear_up_after(ReleaseTrial& failed);
  /// Services of that build that are in the node have lost nothing, and so do not go back by themselves.
  ModuleReport fetch_back(const std::shared_ptr<Build>& failed, Nanos timeout);

  Loader& loader_;
  const ServiceTable& services_;
  Router& router_;
  Jobs& jobs_;
  Log& log_;
};

}  // namespace molt::host
