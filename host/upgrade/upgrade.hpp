#pragma once

#include "core/jobs.hpp"
#include "core/log.hpp"
#include "loader/loader.hpp"
#include "upgrade/report.hpp"

namespace molt::host {

/// Moves a module's running services to another build. Thread-safe.
class Upgrader {
 public:
  Upgrader(Loader& loader, const ServiceTable& services, Router& router, Jobs& jobs, Log& log) noexcept
      : loader_(loader), services_(services), router_(router), jobs_(jobs), log_(log) {}

  /// Blocks until it is done. Throws only if the build cannot be loaded, or `only` is not one of the module's services.
  UpgradeReport upgrade(const UpgradeRequest& request);

 private:
  class Run;

  Loader& loader_;
  const ServiceTable& services_;
  Router& router_;
  Jobs& jobs_;
  Log& log_;
};

}  // namespace molt::host
