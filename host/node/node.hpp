#pragma once

#include "admin/commands.hpp"
#include "config/node_file.hpp"
#include "core/core.hpp"
#include "core/feature.hpp"
#include "isolation/isolator.hpp"
#include "loader/loader.hpp"
#include "net/text_server.hpp"
#include "node/applier.hpp"
#include "node/run_dir.hpp"
#include "node/shutdown.hpp"
#include "node/start_checks.hpp"
#include "node/thread_driver.hpp"
#include "timer/ticker.hpp"
#include "upgrade/upgrade.hpp"

namespace molt::host {

class AdminServer;
class Supervisor;
class Watcher;
namespace entity {
class Entities;
}

/// One node, with all that it owns. A process may hold several.
class Node {
 public:
  explicit Node(NodeFile file);
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  /// Kills the services that are left, and waits for the code that they are running to return.
  ~Node();

  /// Returns when the configured services have started. If it throws, shut_down() stops those that had.
  void start();

  /// From any thread: has wait() return. A `failure` says why the node cannot go on.
  void request_stop(const std::string& failure = {});
  /// Returns the first failure given to request_stop.
  std::string wait();
  /// Stops the services in order, the logger last.
  Stopped shut_down();

  /// Whether the configured services have started and are up, and no shutdown has begun.
  [[nodiscard]] bool ready() const;

  Core& core() noexcept { return *core_; }
  Loader& loader() noexcept { return loader_; }
  Upgrader& upgrader() noexcept { return upgrader_; }
  [[nodiscard]] const Commands& commands() const noexcept { return commands_; }
  [[nodiscard]] const Settings& settings() const noexcept { return file_.settings(); }
  [[nodiscard]] const Monitor& monitor() const noexcept { return *monitor_; }
  [[nodiscard]] const RunDir& run_dir() const noexcept { return run_dir_; }
  [[nodiscard]] const std::vector<std::unique_ptr<Feature>>& features() const noexcept { return features_; }

 private:
  void add_features();
  void add_entities();
  /// Whether its file has an [[entity]].
  [[nodiscard]] bool has_entities() const noexcept;
  void drain_entities();
  /// Before their store stops.
  void close_entities(Shutdown& shutdown, Nanos deadline, std::vector<std::string>& failures);
  void add_commands();

  const NodeFile file_;
  const SystemClock clock_;
  ThreadDriver driver_;
  const std::unique_ptr<Core> core_;
  const RunDir run_dir_;
  const Ticker ticker_{core_->timers};
  Loader loader_;
  Isolator isolator_;
  Upgrader upgrader_{
      loader_,       core_->services,
      core_->router, core_->jobs,
      core_->log,    [this](const auto& configs) { return check_next_start(applier_->applied(), configs); }};
  Commands commands_;
  std::vector<std::unique_ptr<Feature>> features_;
  /// One of those; null if the node's file has neither [[entity]] nor [cluster].
  entity::Entities* entities_ = nullptr;
  std::unique_ptr<Supervisor> supervisor_;
  std::unique_ptr<Applier> applier_;
  std::unique_ptr<Monitor> monitor_;
  std::unique_ptr<Watcher> watcher_;
  std::unique_ptr<AdminServer> admin_;
  std::unique_ptr<net::TextServer> metrics_;

  std::atomic<bool> started_{false};
  std::atomic<bool> stopping_{false};
  std::mutex mutex_;
  std::condition_variable stop_requested_;
  std::string failure_;
};

}  // namespace molt::host
