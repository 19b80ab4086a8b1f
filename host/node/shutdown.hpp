// Stops a node's services in order: launched ones and then unique ones, newest first, and then the configured ones in
// reverse.
//
// The many services of one module stop together, but only so many at a time may be waiting on calls: otherwise their
// saves would queue at the store until they timed out. A service that is stuck in a handler is left behind,
// so that those after it still get their stop().
#pragma once

#include <set>
#include <unordered_map>

#include "core/launcher.hpp"
#include "node/monitor.hpp"

namespace molt::host {

struct Stopped {
  /// Those that had not ended by the deadline.
  std::vector<std::string> late;
  /// What went wrong for those that had.
  std::vector<std::string> failures;

  /// Empty if all went well.
  [[nodiscard]] std::string failure() const;
};

class Shutdown {
 public:
  /// The deadline is on the steady clock.
  Shutdown(const ServiceTable& services, Router& router, Launcher& launcher, const Monitor& monitor, Nanos deadline)
      : services_(services), router_(router), launcher_(launcher), monitor_(monitor), deadline_(deadline) {}

  /// Stops every service but the logger. `before` is told of each configured one that is about to stop.
  Stopped run(const std::vector<ServiceId>& configured, const std::function<void(ServiceId)>& before);
  /// For `before`: stops those that have been launched meanwhile.
  void stop_unlisted();

 private:
  struct Progress;
  struct Stopping {
    Nanos since = 0;
    /// How long it may be stuck for.
    Nanos patience = 0;
  };

  void stop_together(const std::vector<ServiceId>& group);
  void ask_to_stop(ServiceId id);
  /// Forgets those that have ended or are stuck.
  void review_stopping();
  [[nodiscard]] std::size_t count_calling() const;

  const ServiceTable& services_;
  Router& router_;
  Launcher& launcher_;
  const Monitor& monitor_;
  const Nanos deadline_;
  std::shared_ptr<Progress> progress_;
  /// Those of the current group that are still waited for.
  std::unordered_map<ServiceId, Stopping> stopping_;
  /// Those that have been left behind, with the labels that they had.
  std::unordered_map<ServiceId, std::string> stuck_;
  /// Those whose turn had not come by the deadline.
  std::set<ServiceId> never_asked_;
};

}  // namespace molt::host
