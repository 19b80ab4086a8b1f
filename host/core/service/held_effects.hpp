#pragma once

#include <functional>
#include <molt/error.hpp>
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

  /// An answer that is held.
  struct Answer {
    Caller caller;
    std::optional<Error> error;
  };

  /// What is left of a commit that can no longer be undone.
  struct Sealed {
    std::vector<Action> effects;
    std::vector<Answer> answers;
    std::size_t bytes = 0;
    bool is_urgent = false;
  };

  /// For what must not be seen until the commit, such as a send. All kinds share one queue, and so keep their order.
  void hold(Action effect) { held_.effects.push_back(std::move(effect)); }
  /// For what the service's own progress depends on, and so does not wait for a store.
  void on_seal(Action action) { on_seal_.push_back(std::move(action)); }
  /// For what has to take effect at once, such as a timer.
  void on_rollback(Action undo) { undos_.push_back(std::move(undo)); }

  /// Counts a payload that an effect owns.
  void weigh(std::size_t bytes) noexcept { held_.bytes += bytes; }
  /// `error` is null for a reply.
  void note_answer(const Caller& caller, const Error* error) {
    held_.answers.push_back({caller, error != nullptr ? std::optional(*error) : std::nullopt});
  }

  /// Something that was to be a part of this commit has been refused. If the dispatch then fails, it has left its
  /// state half changed, and must be undone.
  void note_refusal(const Error& error) { refusal_ = error; }
  void note_failure() noexcept { has_failed_ = refusal_.has_value(); }
  /// After each dispatch: why it must be undone, if it must.
  std::optional<Error> take_reason_to_undo() {
    std::optional<Error> refusal = std::exchange(refusal_, {});
    return std::exchange(has_failed_, false) ? refusal : std::nullopt;
  }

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
  void hurry() noexcept { held_.is_urgent = true; }
  [[nodiscard]] bool is_urgent() const noexcept { return held_.is_urgent; }

  /// Empties it, for an owner that carries the effects out later.
  Sealed seal() {
    HeldEffects taken = std::exchange(*this, {});
    for (const Action& action : taken.on_seal_) action();
    return std::move(taken.held_);
  }

  /// Carries out what is held, oldest first.
  void release() {
    for (const Action& effect : seal().effects) effect();
  }

  /// Drops what is held, and undoes the rest, newest first.
  void roll_back() {
    const HeldEffects taken = std::exchange(*this, {});
    for (auto undo = taken.undos_.rbegin(); undo != taken.undos_.rend(); ++undo) (*undo)();
  }

 private:
  Sealed held_;
  std::vector<Action> on_seal_;
  std::vector<Action> undos_;
  std::unordered_map<ServiceId, Backlog> backlogs_;
  std::set<std::string, std::less<>> expected_names_;
  std::set<std::string, std::less<>> given_up_names_;
  std::optional<Error> refusal_;
  bool has_failed_ = false;
};

}  // namespace molt::host
