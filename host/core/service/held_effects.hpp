#pragma once

#include <functional>
#include <set>
#include <unordered_map>
#include <utility>
#include <vector>

#include "core/service/message.hpp"

namespace molt::host {

/// What a service has done to the world since its last commit. Not thread-safe.
class HeldEffects {
 public:
  using Action = std::function<void()>;

  /// For what must not be seen until the commit, such as a send. All kinds share one queue, and so keep their order.
  void hold(Action effect) { effects_.push_back(std::move(effect)); }
  /// For what has to take effect at once, such as a timer.
  void on_rollback(Action undo) { undos_.push_back(std::move(undo)); }

  /// The requests held for one service, which count against its mailbox. Those for other nodes are all under 0.
  Backlog& backlog_for(ServiceId target) { return backlogs_[target]; }

  /// A launch that is held will take this name, so requests to it can be held behind that launch.
  void expect_name(std::string name) { expected_names_.insert(std::move(name)); }
  [[nodiscard]] bool expects_name(std::string_view name) const { return expected_names_.contains(name); }

  /// The service has given up this name, though others will find it until the commit.
  void set_given_up(const std::string& name, bool given_up) {
    if (given_up) given_up_names_.insert(name);
    if (!given_up) given_up_names_.erase(name);
  }
  [[nodiscard]] bool has_given_up(std::string_view name) const { return given_up_names_.contains(name); }

  /// What is held changes which messages the service is to get, so the commit must come before the next one.
  void hurry() noexcept { is_urgent_ = true; }
  [[nodiscard]] bool is_urgent() const noexcept { return is_urgent_; }

  /// Carries out what is held, oldest first.
  void release() {
    for (const Action& effect : std::exchange(*this, {}).effects_) effect();
  }

  /// Drops what is held, and undoes the rest, newest first.
  void roll_back() {
    const HeldEffects taken = std::exchange(*this, {});
    for (auto undo = taken.undos_.rbegin(); undo != taken.undos_.rend(); ++undo) (*undo)();
  }

 private:
  std::vector<Action> effects_;
  std::vector<Action> undos_;
  std::unordered_map<ServiceId, Backlog> backlogs_;
  std::set<std::string, std::less<>> expected_names_;
  std::set<std::string, std::less<>> given_up_names_;
  bool is_urgent_ = false;
};

}  // namespace molt::host
