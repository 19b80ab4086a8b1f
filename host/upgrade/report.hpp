#pragma once

#include <functional>

#include "base/clock.hpp"
#include "core/service/message.hpp"
#include "schema/changes.hpp"

namespace molt::host {

struct UpgradeRequest {
  std::string module;
  bool rollback = false;
  bool dry_run = false;
  /// One service to move, leaving the current generation as it is; or 0 for all.
  ServiceId only = 0;
  /// Fields and messages that may be lost.
  std::vector<std::string> drop;
  /// For the rehearsal, and again for the moves.
  Nanos timeout = nanos(std::chrono::seconds(5));
  /// Told twice a second how far it has come.
  std::function<void(const std::string&)> progress;
};

struct UpgradeReport {
  struct Left {
    std::string service;
    std::string why;
  };

  std::uint32_t generation = 0;
  std::string build_id;
  /// Whether that generation was not the current one before.
  bool is_new = false;
  std::vector<Change> changes;
  /// Why nothing was changed, if that is so.
  std::string refusal;
  std::size_t rehearsed = 0;
  std::size_t moved = 0;
  /// Those that ended before they could move.
  std::size_t ended = 0;
  std::vector<Left> left;
  /// For each hold, how long the service handled no request; sorted.
  std::vector<Nanos> pauses;

  [[nodiscard]] bool succeeded() const noexcept { return refusal.empty() && left.empty(); }
  /// One line for people.
  [[nodiscard]] std::string summary(const UpgradeRequest& request) const;
};

}  // namespace molt::host
