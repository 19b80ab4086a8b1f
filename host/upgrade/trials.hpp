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

  /// Each pair is a build to try, and its way back.
  using Pairs = std::vector<std::pair<std::shared_ptr<Build>, std::shared_ptr<Build>>>;
  void begin(const Pairs& builds, Nanos ends_at, Nanos move_timeout);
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
