#pragma once

#include <unordered_set>

#include "loader/edit.hpp"
#include "schema/peers.hpp"
#include "upgrade/moves.hpp"
#include "upgrade/rehearsal.hpp"
#include "upgrade/report.hpp"

namespace molt::host {

/// One module's part in a release. It holds the module's Edit. upgrade.cpp has the order of the steps.
class Rollout {
 public:
  Rollout(Loader& loader, const ServiceTable& services, Router& router, Jobs& jobs, const UpgradeRequest& request,
          const std::string& module, ModuleReport& report);

  /// Before a trial, since a module that is not loaded yet may have run before.
  void find_way_back();
  /// Finds the target: the folder's build, the one that a rollback leads to, or with `stays` the current one.
  void stage(bool stays);
  /// Whether there is a build to try, and one to go back to.
  [[nodiscard]] bool can_begin_trial() const { return was_current_ && (report.is_new || was_current_->trial()); }
  /// Finds the services that are to move. Returns why they cannot, whatever is dropped; or nothing. What they would
  /// lose is in the report's changes.
  std::string plan(bool begins_trial);
  /// With `messages_are_known`, a rollback's changes to messages lose nothing unless note_loss() says so.
  void weigh_changes(bool messages_are_known);
  void note_loss(const Change& loss);
  /// False if it fails for any service.
  bool rehearse(Rehearsal& rehearsal);
  void load() { edit_.load(target_, report.is_isolated); }
  /// Lets each service handle the messages that it has now, if a rollback might lose some of them, or `always`. False
  /// if one has not by the timeout.
  bool drain(bool always);
  void move();
  /// In place of move().
  void hold_back(const std::string& why);

  /// In place of all the steps above: moves one generation's services to a build that is loaded, and that then runs
  /// its instances where `isolated` says. From another build, only those that are in the node.
  void move_unchecked(const Build& from, const std::shared_ptr<Build>& to, bool isolated);

  [[nodiscard]] const Loader::Edit& edit() const noexcept { return edit_; }
  [[nodiscard]] Loader::Edit& edit() noexcept { return edit_; }
  [[nodiscard]] const Candidate& target() const noexcept { return target_; }
  /// Those that the target replaces, and that the node has loaded itself.
  [[nodiscard]] const BuildFiles& replaced_in_node() const noexcept { return replaced_in_node_; }
  /// Each build that it replaces, with the target.
  [[nodiscard]] std::vector<Peer> peers() const;
  /// Whether that live build will have no services afterwards, if all goes well.
  [[nodiscard]] bool empties(const Build& build) const;
  [[nodiscard]] bool has_work() const noexcept { return report.is_new || !movers_.empty(); }

  ModuleReport& report;

 private:
  /// How the services of one generation get to the target.
  struct Route {
    std::shared_ptr<const Crossing> crossing;
    /// Why they never can. It does not keep those of other generations from moving.
    std::string obstacle;
  };

  void note_replaced(const Build& build);
  [[nodiscard]] bool is_to_move(const Snapshot& service) const;
  const Route& route_from(const Build& from);
  [[nodiscard]] std::string check_target() const;
  std::vector<Mover> find_new_movers();
  void move_all();
  [[nodiscard]] bool is_launch_under_way() const;
  /// True if the target has failed to take over a service.
  bool report_moves();
  void report_never_quiet(const std::vector<ServiceId>& ids);
  void note_left(ServiceId id, std::string why) { report.left.push_back({router_.label(id), std::move(why)}); }
  void report_progress(std::string_view verb, std::size_t done, std::size_t all);

  const ServiceTable& services_;
  Router& router_;
  Jobs& jobs_;
  const UpgradeRequest& request_;
  const LossPolicy policy_;
  Loader::Edit edit_;
  Candidate target_;
  std::shared_ptr<Build> was_current_;
  /// The builds that its services have, and the current one.
  BuildFiles replaced_;
  BuildFiles replaced_in_node_;
  /// Set by move_unchecked(): the one generation whose services move.
  const Build* only_from_ = nullptr;
  /// By the number of the generation that services move from.
  std::map<std::uint32_t, Route> routes_;
  std::string refusal_;
  std::vector<Mover> movers_;
  /// The services that find_new_movers() has dealt with.
  std::unordered_set<ServiceId> met_;
  /// Null until the moves begin.
  std::shared_ptr<Moves> moves_;
  Nanos last_told_ = jobs_.now();
};

}  // namespace molt::host
