#pragma once

#include "entity/store_client.hpp"
#include "upgrade/stored_states.hpp"

namespace molt::host::entity {

/// Holds builds against what the store has. Thread-safe.
class ReleaseCheck final : public StoredStates {
 public:
  ReleaseCheck(Directory& directory, StoreClient& store) noexcept : directory_(directory), store_(store) {}

  std::unique_ptr<Part> join(const BuildFile& target, const UpgradeRequest& request) override;
  /// For a start or a reload: why a build cannot run its module's entities, or nothing.
  [[nodiscard]] std::string why_unfit(const BuildFile& build) const;
  /// Brings the Catalog up to date with the kinds' builds, if they may have changed. True while one is on trial.
  bool settle();
  /// Has the next settle() look again, since another node's builds may have changed.
  void unsettle() noexcept { is_unsettled_ = true; }
  /// For the other nodes.
  [[nodiscard]] Hosting describe(const EntityKind& kind) const;

  /// Until then, the Catalog does not know what is stored.
  std::atomic<bool> is_open{false};

 private:
  class ModulePart;

  /// True if a build is on trial.
  bool settle_now() const;

  Directory& directory_;
  StoreClient& store_;
  /// Something may have changed since settle() last looked.
  std::atomic<bool> is_unsettled_{true};
};

}  // namespace molt::host::entity
