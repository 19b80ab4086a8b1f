#pragma once

#include <set>

#include "core/service.hpp"
#include "schema/changes.hpp"
#include "schema/prune.hpp"

namespace molt::host {

/// What an upgrade or a rollback may lose.
struct LossPolicy {
  /// An upgrade loses whatever the schemas say that it might. A rollback loses only what is in use.
  bool rollback = false;
  /// Fields and messages that may be lost all the same.
  std::vector<std::string> drop;

  [[nodiscard]] bool accepts(std::string_view field) const;
};

/// How the services of one build get to another. Any thread may use it.
class Crossing {
 public:
  /// What a service has in use that would be lost, and that the policy does not accept.
  using Lost = std::set<std::string>;
  /// Passes an image through an instance of the old build that is thrown away, and saves it in that version.
  using Resave = std::function<Result<Image>(const Image&, std::uint32_t version)>;

  Crossing(const ModuleSchema& from, const ModuleSchema& to, LossPolicy policy);

  [[nodiscard]] const std::vector<Change>& changes() const noexcept { return changes_; }
  /// False if the builds have no state version in common.
  [[nodiscard]] bool is_possible() const noexcept { return version_.has_value(); }
  [[nodiscard]] bool may_lose_messages() const noexcept { return !message_losses_.empty(); }

  /// From an image as the old build has it, to the one that the new build is to restore.
  [[nodiscard]] Result<Image> carry(Image image, const Resave& resave, Lost& lost) const;
  /// In the service's turn: saves its state, and carries that.
  [[nodiscard]] Result<Image> take_image(Service& service, Lost& lost) const;
  /// Likewise: finds what a rollback would lose of the messages that its timers have yet to send.
  void check_timers(Service& service, Lost& lost) const;

 private:
  using Types = std::pair<Type, Type>;

  Image migrate_back(Image image, const Resave& resave, Lost& lost) const;
  Image fit(Image image, const Resave& resave, Lost& lost) const;
  /// Adds the fields that were cut from a state, unless they had the same values in `expected`.
  void note_cuts(const Pruned& state, const std::function<Pruned()>& expected, Lost& lost) const;

  LossPolicy policy_;
  std::vector<Change> changes_;
  std::uint32_t own_version_;
  /// The state version in which the old build saves and the new one restores.
  std::optional<std::uint32_t> version_;
  /// Only if that is an earlier one: the old build's two versions.
  std::optional<Types> migrated_;
  /// Only if it takes an image to tell what is lost: that version, as the two builds have it.
  std::optional<Types> crossing_;
  /// Only for a rollback: what it might lose of each type of message.
  std::multimap<std::uint64_t, std::string> message_losses_;
};

}  // namespace molt::host
