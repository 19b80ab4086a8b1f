// The trials that are under way.
//
// The builds of one release share a trial, which ends once: whichever of a crash and a pass comes first decides. A
// crash kills the processes of all of them. Each service then goes back by itself, in its own turn (core/recovery.cpp),
// and so does one that is launched meanwhile. What is left for this thread is the loader's records.
#pragma once

#include <condition_variable>
#include <list>
#include <thread>

#include "loader/loader.hpp"

namespace molt::host {

/// One release's trial. Thread-safe.
class ReleaseTrial {
 public:
  ReleaseTrial(const std::vector<std::shared_ptr<Build>>& builds, Nanos end, Nanos move_timeout,
               std::function<void()> on_failure);

  /// Null unless the generation is on trial, or has failed one.
  static std::shared_ptr<ReleaseTrial> of(const Generation& generation);

  void fail(const std::string& cause);
  void kill_builds(const std::string& cause) const;
  /// A later trial has taken over its builds, and so takes over its failure too, past or to come.
  void hand_over(const std::shared_ptr<ReleaseTrial>& successor);
  /// False if it has failed.
  bool pass();
  [[nodiscard]] std::optional<std::string> failure() const;
  /// Those that still exist, and that no later release has taken into its own trial.
  [[nodiscard]] std::vector<std::shared_ptr<Build>> builds() const;

  const Nanos ends_at;
  /// For the moves at its end.
  const Nanos timeout;

 private:
  const std::vector<std::weak_ptr<Build>> builds_;
  const std::function<void()> on_failure_;
  mutable std::mutex mutex_;
  bool has_passed_ = false;
  std::optional<std::string> failure_;
  std::weak_ptr<ReleaseTrial> successor_;
};

/// Thread-safe. It has no thread until the first trial.
class Trials {
 public:
  /// `conclude` is called, on that thread, for a trial that has failed or whose time is up.
  explicit Trials(std::function<void(ReleaseTrial&)> conclude) : conclude_(std::move(conclude)) {}

  /// The build that a module's services would go back to, were another tried now.
  static std::shared_ptr<Build> way_back(const std::shared_ptr<Build>& current);
  /// Why they could not go back to it, or nothing.
  static std::string check(const BuildFile& tried, const BuildFile& previous);

  /// From each build to try, to its way back.
  using WaysBack = std::map<std::shared_ptr<Build>, std::shared_ptr<Build>>;
  /// The builds of an `earlier` trial join this one, since they may need each other.
  void begin(WaysBack builds, const std::set<std::shared_ptr<ReleaseTrial>>& earlier, Nanos ends_at,
             Nanos move_timeout);
  /// No trial is concluded afterwards.
  void stop();

 private:
  void run(const std::stop_token& stop);

  const std::function<void(ReleaseTrial&)> conclude_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::list<std::shared_ptr<ReleaseTrial>> pending_;
  bool has_news_ = false;
  bool is_stopped_ = false;
  std::jthread thread_;
};

}  // namespace molt::host
