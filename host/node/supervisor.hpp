// Keeps the services of the node's file running.
//
// `changing_` lets one thing at a time start or stop them: the first start, a restart, an apply or the shutdown. It
// is held across launches. Workers only ever report an end, under `mutex_`, which is held briefly.
#pragma once

#include <condition_variable>
#include <deque>
#include <thread>

#include "config/settings.hpp"
#include "core/jobs.hpp"
#include "core/launcher.hpp"
#include "core/log.hpp"

namespace molt::host {

class Supervisor {
 public:
  /// One difference between the running services and a list.
  struct Step {
    std::string service;
    std::string change;
    /// Empty if it worked.
    std::string error;
  };

  /// `give_up` is told why the node cannot go on without a critical service.
  Supervisor(Launcher& launcher, Jobs& jobs, const Names& names, Log& log, NodeSettings node,
             std::function<void(const std::string&)> give_up);
  Supervisor(const Supervisor&) = delete;
  Supervisor& operator=(const Supervisor&) = delete;
  ~Supervisor();

  /// In order, each when the one before has started. Throws at the first that fails, or once `cancelled`.
  void start(const std::vector<ServiceSettings>& services, const std::atomic<bool>& cancelled);
  /// Stops those that are no longer listed, passes on changed configs, and starts those that are not running.
  std::vector<Step> apply(const std::vector<ServiceSettings>& services, bool dry_run);
  /// Restarts nothing from now on. Returns the running ones, in the order of the list.
  std::vector<ServiceId> retire();
  /// Whether none is waiting for a restart.
  [[nodiscard]] bool all_running() const;

 private:
  struct Entry {
    ServiceSettings settings;
    /// Those that it had when it ended, to be given back.
    std::vector<std::string> names;
    ServiceId id = 0;
    bool listed = true;
    std::optional<Nanos> restart_at;
    std::deque<Nanos> restarts;
  };
  using EntryPtr = std::shared_ptr<Entry>;

  Result<> launch(const EntryPtr& entry, bool restarting);
  void ended(Entry& entry, const Ending& ending);
  /// Returns what went wrong, if anything did.
  std::string stop(ServiceId id, const std::string& label);
  void restart_when_due();
  std::optional<Step> update(const EntryPtr& entry, const ServiceSettings& wanted, bool dry_run);
  [[nodiscard]] ServiceId id_of(const Entry& entry) const;

  Launcher& launcher_;
  Jobs& jobs_;
  const Names& names_;
  Log& log_;
  const NodeSettings node_;
  const std::function<void(const std::string&)> give_up_;
  std::mutex changing_;
  mutable std::mutex mutex_;
  std::condition_variable wake_;
  std::vector<EntryPtr> entries_;
  bool retired_ = false;
  std::thread thread_;
};

}  // namespace molt::host
