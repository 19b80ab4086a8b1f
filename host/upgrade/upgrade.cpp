// The steps of a release, which upgrades or rolls back one module or several:
//
//  1. Plan (rollout.cpp). Probe each build, find the services that are to move, and compare schemas (crossing.cpp),
//     those of stored entities included.
//  2. Check what modules send against their handlers (schema/peers.cpp), and the builds against the node's file.
//  3. Rehearse (rehearsal.cpp). A probe restores each service's state. Up to here nothing has been loaded into the
//     node, and a loss or a failure refuses the whole release.
//  4. Load every build, but for those that run isolated, and begin their trial (trials.cpp), if they have one.
//  5. For one module after another (order.cpp): publish its build, and quiesce (quiesce.cpp) and move (move.cpp) each
//     service in its own turn. Then look again, since a launch may have taken the old generation just before. Its lease
//     is counted before it is visible, so the upgrade knows to wait for it. At the deadline the moves that are left are
//     called off, so the report stays true.
//
// All of it runs on the caller's thread under the modules' Edits, so two releases of one module do not interleave.
#include "upgrade/upgrade.hpp"

#include <deque>

#include "loader/linker.hpp"
#include "upgrade/order.hpp"
#include "upgrade/rollout.hpp"

namespace molt::host {

class Upgrader::Release {
 public:
  Release(Upgrader& upgrader, const UpgradeRequest& request)
      : upgrader_(upgrader), request_(request), policy_{request.rollback, request.drop} {
    // Edits are always taken in the order of their names.
    const std::set<std::string> names(request.modules.begin(), request.modules.end());
    report_.modules.resize(names.size());
    for (const std::string& name : names) {
      rollouts_.emplace_back(upgrader.loader_, upgrader.services_, upgrader.router_, upgrader.jobs_, request, name,
                             report_.modules[rollouts_.size()]);
    }
  }

  UpgradeReport run() && {
    if (plan() && check() && rehearse() && !request_.dry_run && admit_stored() && load()) {
      begin_trial();
      move();
      report_trial();
      finish_stored();
    }
    return std::move(report_);
  }

 private:
  // Like the steps, these two return whether the release may go on.

  /// An empty reason is none. The first one stands.
  bool refuse_for(std::string reason) {
    if (report_.refusal.empty()) report_.refusal = std::move(reason);
    return report_.refusal.empty();
  }

  bool check_losses() {
    report_.refuse_losses(request_,
                          [&](const Change& change) { return change.loses && !policy_.accepts(change.field); });
    return report_.refusal.empty();
  }

  bool plan() {
    using Standing = Loader::Edit::Standing;
    // A rollback undoes one release and no more, also when it is run again to finish.
    const bool has_more_to_undo = std::ranges::any_of(
        rollouts_, [](const Rollout& rollout) { return rollout.edit().standing() == Standing::upgraded; });
    const auto stays = [&](Standing standing) {
      return standing == Standing::fell_short || (standing == Standing::sat_out && rollouts_.size() > 1) ||
             (standing == Standing::rolled_back && has_more_to_undo);
    };
    for (Rollout& rollout : rollouts_) {
      if (request_.trial.value_or(upgrader_.loader_.options_of(rollout.report.module).trial) != 0)
        rollout.find_way_back();
      rollout.stage(request_.rollback && stays(rollout.edit().standing()));
    }
    trial_ = length_of_trial();
    for (Rollout& rollout : rollouts_) {
      rollout.report.trial = rollout.can_begin_trial() ? trial_ : 0;
      const std::vector<Change> stored_losses = plan_stored(rollout);
      refuse_for(rollout.plan(rollout.report.trial != 0));
      for (const Change& loss : stored_losses) stored_losses_.emplace_back(&rollout, loss);
      if (trial_ != 0 && !rollout.edit().current())
        report_.warnings.push_back(rollout.report.module + " has no build to go back to, and so is not on trial");
    }
    return report_.refusal.empty();
  }

  std::vector<Change> plan_stored(Rollout& rollout) try {
    auto part = upgrader_.stored_ != nullptr ? upgrader_.stored_->join(*rollout.target().file, request_) : nullptr;
    return part ? stored_parts_.emplace_back(&rollout, std::move(part)).second->plan(rollout.report.trial != 0)
                : std::vector<Change>();
  } catch (const Error& error) {
    refuse_for(std::string(error.text()));
    return {};
  }

  bool admit_stored() try {
    for (const auto& [rollout, part] : stored_parts_) {
      const std::shared_ptr<Build> current = rollout->edit().current();
      const bool is_tentative = rollout->report.trial != 0 || (request_.only != 0 && !request_.rollback);
      part->admit(is_tentative && current ? Trials::way_back(current)->file.get() : nullptr);
    }
    return true;
  } catch (const Error& error) {
    return refuse_for(fmt::format("the store must know of the release first, but {}", error.text()));
  }

  void finish_stored() {
    for (const auto& [rollout, part] : stored_parts_) {
      if (std::string warning = part->finish(); !warning.empty()) report_.warnings.push_back(std::move(warning));
    }
  }

  /// The modules of a release need each other, so if one is on trial, all are.
  [[nodiscard]] Nanos length_of_trial() const {
    if (request_.trial || request_.rollback) return request_.trial.value_or(0);
    Nanos longest = 0;
    for (const Rollout& rollout : rollouts_) {
      if (rollout.report.is_new && rollout.can_begin_trial())
        longest = std::max(longest, upgrader_.loader_.options_of(rollout.report.module).trial);
    }
    return longest;
  }

  bool check() {
    const std::vector<std::shared_ptr<Build>> builds = upgrader_.loader_.live_builds();
    const bool messages_are_known =
        std::ranges::all_of(builds, [](const auto& build) { return build->schema().sends.has_value(); });
    for (Rollout& rollout : rollouts_) rollout.weigh_changes(messages_are_known);
    for (const auto& [rollout, loss] : stored_losses_) rollout->note_loss(loss);
    check_peers();
    put_in_order();
    for (const Rollout& rollout : rollouts_) warn_of(rollout, builds);
    // A rollback's losses are not all known before its rehearsal.
    return (request_.rollback || check_losses()) && check_next_start();
  }

  void check_peers() {
    std::vector<Peer> peers;
    const std::vector<std::shared_ptr<Build>> builds = upgrader_.loader_.live_builds();
    for (const std::shared_ptr<Build>& build : builds) {
      if (std::ranges::none_of(rollouts_, [&](const Rollout& rollout) { return rollout.empties(*build); }))
        peers.push_back({build->module, &build->schema(), &build->schema()});
    }
    for (const Rollout& rollout : rollouts_) std::ranges::copy(rollout.peers(), std::back_inserter(peers));
    for (const Breach& breach : find_breaches(peers)) {
      Rollout* const handler = rollout_of(breach.handler);
      (handler != nullptr && handler->has_work() ? handler : rollout_of(breach.sender))->note_loss(breach.change);
      report_.breaks_peers |= !policy_.accepts(breach.change.field);
    }
  }

  Rollout* rollout_of(const std::string& module) {
    const auto found =
        std::ranges::find(rollouts_, module, [](const Rollout& rollout) { return rollout.report.module; });
    return found != rollouts_.end() ? &*found : nullptr;
  }

  void put_in_order() {
    std::vector<std::vector<Peer>> modules;
    for (const Rollout& rollout : rollouts_) modules.push_back(rollout.peers());
    order_ = order_moves(modules);
    for (const OrderedModule& entry : order_) {
      for (const std::size_t other : entry.overtaken) {
        report_.warnings.push_back(
            fmt::format("no order of moves suits {} and {}: in the moment between, what has changed in their messages "
                        "does not get across",
                        rollouts_[entry.module].report.module, rollouts_[other].report.module));
        if (!request_.rollback) continue;  // an upgrade's own check has found these losses already
        std::vector<Peer> meanwhile = modules[entry.module];
        for (const Peer& peer : modules[other]) meanwhile.push_back({peer.module, peer.before, peer.before});
        for (const Breach& breach : find_breaches(meanwhile)) rollout_of(breach.handler)->note_loss(breach.change);
      }
    }
  }

  void warn_of(const Rollout& rollout, const std::vector<std::shared_ptr<Build>>& builds) {
    const std::shared_ptr<Build> current = rollout.edit().current();
    if (!current || !rollout.report.is_new) return;
    const ModuleSchema& before = current->schema();
    const ModuleSchema& after = rollout.target().file->schema;
    if (!compare(after, before).state_version) {
      report_.warnings.push_back(fmt::format("{} cannot be rolled back, having no migration to state version {}",
                                             current->module, before.state_version));
    }
    if (!before.sends || !after.sends) return;
    for (const auto& [name, message] : *after.sends) {
      const auto will_handle = [&](const Rollout& other) {
        return other.target().file->schema.messages.contains(name);
      };
      const auto handles = [&](const auto& build) { return build->schema().messages.contains(name); };
      if (!before.sends->contains(name) && std::ranges::none_of(rollouts_, will_handle) &&
          std::ranges::none_of(builds, handles))
        report_.warnings.push_back(
            fmt::format("{} now sends {}, which no module that is loaded here handles", current->module, name));
    }
  }

  bool check_next_start() try {
    std::map<std::string, Type> configs;
    for (const Rollout& rollout : rollouts_) {
      if (rollout.report.is_new) configs[rollout.report.module] = rollout.target().file->schema.config;
    }
    if (configs.empty() || !upgrader_.check_start_) return true;
    if (std::string warning = upgrader_.check_start_(configs); !warning.empty())
      report_.warnings.push_back(std::move(warning));
    return true;
  } catch (const std::exception& error) {
    if (!request_.rollback)
      return refuse_for(fmt::format("the node could not start again: {}; change that file first", error.what()));
    // The last good build starts whatever the file says, and going back should not wait for an editor.
    report_.warnings.push_back(
        fmt::format("change the node's file, which does not fit the earlier build: {}", error.what()));
    return true;
  }

  /// An isolated module has a probe to itself, as it will have a process.
  bool rehearse() try {
    std::vector<Rollout*> in_node;
    for (Rollout& rollout : rollouts_) {
      if (!rollout.has_work()) continue;
      if (!rollout.edit().is_isolated()) {
        in_node.push_back(&rollout);
      } else if (!rehearse({&rollout}, false)) {
        return false;
      }
    }
    return (in_node.empty() || rehearse(in_node, true)) && check_losses();
  } catch (const std::exception& error) {
    return refuse_for(error.what());
  }

  bool rehearse(const std::vector<Rollout*>& together, bool in_node) {
    BuildFiles targets;
    for (const Rollout* rollout : together) targets.push_back(rollout->target().file);
    BuildFiles others;
    if (in_node) {
      others = kept_beside(targets);
      for (const Rollout* rollout : together)
        std::ranges::copy(rollout->replaced_in_node(), std::back_inserter(others));
    }
    Rehearsal rehearsal(upgrader_.router_, upgrader_.jobs_, policy_, others, targets, request_.timeout);
    return std::ranges::all_of(together, [&](Rollout* rollout) { return rollout->rehearse(rehearsal); }) ||
           refuse_for("the rehearsal failed");
  }

  bool load() {
    const std::lock_guard guard(upgrader_.admitting_);
    check_peers();  // again, since other modules may have changed during the rehearsal
    if (!check_losses()) return false;
    for (Rollout& rollout : rollouts_) rollout.load();
    return true;
  }

  void begin_trial() {
    Trials::WaysBack tried;
    std::set<std::shared_ptr<ReleaseTrial>> earlier;
    for (const Rollout& rollout : rollouts_) {
      if (rollout.report.trial == 0) continue;
      const std::shared_ptr<Build> current = rollout.edit().current();
      tried[rollout.target().build] = Trials::way_back(current);
      earlier.insert({ReleaseTrial::of(*current), ReleaseTrial::of(*rollout.target().build)});
    }
    earlier.erase(nullptr);
    if (!tried.empty()) upgrader_.trials_.begin(tried, earlier, later(upgrader_.jobs_.now(), trial_), request_.timeout);
  }

  void report_trial() {
    for (Rollout& rollout : rollouts_) {
      const std::shared_ptr<Trial> trial = rollout.target().build->trial();
      if (!trial) continue;
      if (trial_ == 0) rollout.report.trial = std::max<Nanos>(trial->ends_at() - upgrader_.jobs_.now(), 1);
      const std::optional<std::string> failure = trial->failure();
      if (!failure) continue;
      report_.note_failed_trial(*failure);
      rollout.edit().settle_trial();
      rollout.edit().note_failed_trial(*rollout.target().build);
    }
  }

  void move() {
    if (!request_.rollback) tie_together();
    for (const OrderedModule& entry : order_) {
      Rollout& rollout = rollouts_[entry.module];
      const auto failed =
          std::ranges::find_if(entry.awaited, [&](std::size_t other) { return !rollouts_[other].report.succeeded(); });
      if (failed != entry.awaited.end()) {
        rollout.hold_back(fmt::format("all of {} must move first", rollouts_[*failed].report.module));
      } else if (!rollout.drain(!entry.awaited.empty())) {
        rollout.hold_back(
            "its module has not emptied its mailboxes in time, of messages that the next build may not "
            "understand; give a longer --timeout, or --drop those");
      } else {
        rollout.move();
      }
      if (request_.rollback && request_.only == 0 && !rollout.edit().restart_runs_current())
        report_.warnings.push_back(fmt::format("a restart would load the folder's {}, which is another build",
                                               rollout.edit().current()->file->file_name()));
    }
    if (request_.rollback || request_.only != 0) return;
    const bool has_changed_any = std::ranges::any_of(report_.modules, &ModuleReport::is_new);
    for (Rollout& rollout : rollouts_) {
      const bool has_changed = rollout.report.is_new && !rollout.report.withdrawn;
      rollout.edit().note_release(rollouts_.size() > 1 && has_changed_any && !has_changed, report_.succeeded());
    }
  }

  /// If a build crashes the node, those that need it must not run without it after the restart.
  void tie_together() {
    for (const OrderedModule& entry : order_) {
      for (const std::size_t index : entry.dependants) {
        Rollout& dependant = rollouts_[index];
        Rollout& needed = rollouts_[entry.module];
        if (dependant.report.is_new && needed.report.is_new)
          dependant.edit().tie(*dependant.target().file, needed.edit(), *needed.target().build);
      }
    }
  }

  Upgrader& upgrader_;
  const UpgradeRequest& request_;
  const LossPolicy policy_;
  /// 0 unless this release begins one.
  Nanos trial_ = 0;
  UpgradeReport report_;
  std::deque<Rollout> rollouts_;
  std::vector<OrderedModule> order_;
  std::vector<std::pair<Rollout*, std::unique_ptr<StoredStates::Part>>> stored_parts_;
  std::vector<std::pair<Rollout*, Change>> stored_losses_;
};

UpgradeReport Upgrader::upgrade(const UpgradeRequest& request) {
  UpgradeReport report = Release(*this, request).run();
  if (request.dry_run) return report;
  log_(report.succeeded() ? Level::info : Level::warn, "{}", report.summary(request));
  if (!report.refusal.empty()) return report;
  for (const std::string& warning : report.warnings) log_(Level::warn, "{}", warning);
  return report;
}

}  // namespace molt::host
