#pragma once

#include "core/jobs.hpp"
#include "core/log.hpp"
#include "loader/loader.hpp"
#include "upgrade/placement.hpp"
#include "upgrade/stored_states.hpp"

namespace molt::host {

/// Moves modules' running services to other builds. Thread-safe.
class Upgrader {
 public:
  /// Is given the config type that each module of a release would have. Throws if the node could not start with those.
  /// Returns a warning, or nothing.
  using StartCheck = std::function<std::string(const std::map<std::string, Type>&)>;

  Upgrader(Loader& loader, const ServiceTable& services, Router& router, Jobs& jobs, Log& log,
           StartCheck check_start = {})
      : loader_(loader),
        services_(services),
        router_(router),
        jobs_(jobs),
        log_(log),
        check_start_(std::move(check_start)) {}

  /// Blocks until it is done. Throws only if a build cannot be loaded, or `only` is not one of the module's services.
  UpgradeReport upgrade(const UpgradeRequest& request);
  /// While no release is under way.
  void set_stored_states(StoredStates* stored) noexcept { stored_ = stored; }
  Placer& placer() noexcept { return placer_; }
  /// Trials that are under way stay as they are from now on, unless they crash.
  void stop() { trials_.stop(); }

 private:
  class Release;

  Loader& loader_;
  const ServiceTable& services_;
  Router& router_;
  Jobs& jobs_;
  Log& log_;
  const StartCheck check_start_;
  /// Null in a node without entities.
  StoredStates* stored_ = nullptr;
  /// Held from a release's last check until its builds are loaded, so that the next one's check sees them.
  std::mutex admitting_;
  Placer placer_{loader_, services_, router_, jobs_, log_};
  Trials trials_{[this](ReleaseTrial& trial) { placer_.conclude(trial); }};
};

}  // namespace molt::host
