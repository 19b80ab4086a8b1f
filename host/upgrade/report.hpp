#pragma once

#include <functional>

#include "base/clock.hpp"
#include "core/service/message.hpp"
#include "schema/changes.hpp"

namespace molt::host {

/// One release.
struct UpgradeRequest {
  std::vector<std::string> modules;
  bool rollback = false;
  bool dry_run = false;
  /// One service to move, leaving the current generation as it is; or 0 for all.
  ServiceId only = 0;
  /// How long the new builds are on trial: 0 for not at all, and nothing for as the node's file says.
  std::optional<Nanos> trial;
  /// Fields and messages that may be lost.
  std::vector<std::string> drop;
  /// For the rehearsal, and again for each module's moves.
  Nanos timeout = nanos(std::chrono::seconds(5));
  /// Told twice a second how far it has come.
  std::function<void(const std::string&)> progress;
  /// The admin command that asks for it, if one does.
  std::vector<std::string> words;
};

/// What became of one module.
struct ModuleReport {
  struct Left {
    std::string service;
    std::string why;
  };

  std::string module;
  std::uint32_t generation = 0;
  std::string build_id;
  /// Whether that generation was not the current one before.
  bool is_new = false;
  /// It is not current after all, since no service could move to it.
  bool withdrawn = false;
  bool is_isolated = false;
  /// How much of its trial is left, or 0.
  Nanos trial = 0;
  std::vector<Change> changes;
  std::size_t rehearsed = 0;
  std::size_t moved = 0;
  /// Those that ended before they could move.
  std::size_t ended = 0;
  std::vector<Left> left;
  /// For each hold, how long the service handled no request.
  std::vector<Nanos> pauses;

  [[nodiscard]] bool succeeded() const noexcept { return left.empty() && !withdrawn; }
};

struct UpgradeReport {
  /// By name.
  std::vector<ModuleReport> modules;
  /// Why nothing was changed, if that is so.
  std::string refusal;
  /// The whole command that would be accepted, if only losses stand in its way.
  std::string command;
  /// Part of the refusal is that a module would no longer fit another.
  bool breaks_peers = false;
  std::vector<std::string> warnings;
  /// It tells of the end of a trial, and not of a release.
  bool is_promotion = false;
  /// The refusal is a trial that has failed while its services were moving.
  bool has_gone_back = false;

  void note_failed_trial(const std::string& cause) {
    refusal = "the trial has failed: " + cause;
    has_gone_back = true;
  }

  /// Sets the refusal and the command, if any of the changes is refused.
  void refuse_losses(const UpgradeRequest& request, const std::function<bool(const Change&)>& is_refused);

  [[nodiscard]] bool succeeded() const;
  /// Of all the modules, sorted.
  [[nodiscard]] std::vector<Nanos> pauses() const;
  /// One line for people.
  [[nodiscard]] std::string summary(const UpgradeRequest& request) const;
};

}  // namespace molt::host
