// The steps of a release, which upgrades or rolls back one module or several:
//
//  1. Plan (rollout.cpp). Probe each build, find the services that are to move, and compare schemas (crossing.cpp).
//  2. Check what modules send against their handlers (schema/peers.cpp), and the builds against the node's file.
//  3. Rehearse (rehearsal.cpp). A probe restores each service's state. Up to here nothing has been loaded into the
//  node,
//     and a loss or a failure refuses the whole release.
//  4. Load every build.
//  5. For one module after another: publish its build, and quiesce (quiesce.cpp) and move (move.cpp) each service in
//     its own turn. Then look again, since a launch may have taken the old generation just before. Its lease is counted
//     before it is visible, so the upgrade knows to wait for it. At the deadline the moves that are left are called
//     off, so the report stays true.
//
// All of it runs on the caller's thread under the modules' Edits, so two releases of one module do not interleave.
#include "upgrade/upgrade.hpp"

#include <list>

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
    if (plan() && check() && rehearse() && !request_.dry_run && load()) {
      move();
      record_parts();
    }
    return std::move(report_);
  }

 private:
  /// False if there is a reason.
  bool refuse_for(std::string reason) {
    if (report_.refusal.empty()) report_.refusal = std::move(reason);
    return report_.refusal.empty();
  }

  bool refuse_for_losses() {
    report_.refuse_losses(request_,
                          [&](const Change& change) { return change.loses && !policy_.accepts(change.field); });
    return report_.refusal.empty();
  }

  bool plan() {
    for (Rollout& rollout : rollouts_) refuse_for(rollout.plan(request_.rollback && sat_out(rollout)));
    return report_.refusal.empty();
  }

  bool check() {
    const std::vector<std::shared_ptr<Build>> builds = upgrader_.loader_.live_builds();
    const bool messages_are_known =
        std::ranges::all_of(builds, [](const auto& build) { return build->schema().sends.has_value(); });
    for (Rollout& rollout : rollouts_) rollout.weigh_changes(messages_are_known);
    check_peers();
    put_in_order();
    // A rollback's losses are not all known before its rehearsal.
    return (request_.rollback || refuse_for_losses()) && check_next_start();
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

  static bool must_precede(const Rollout& first, const Rollout& second) {
    const std::vector<Peer> seconds = second.peers();
    return &first != &second && std::ranges::any_of(first.peers(), [&](const Peer& peer) {
      return std::ranges::any_of(seconds, [&](const Peer& other) { return must_move_before(peer, other); });
    });
  }

  /// A handler gains a message before its senders do, and loses it after them.
  void put_in_order() {
    for (const Rollout& rollout : rollouts_) {
      for (const Rollout& other : rollouts_) {
        if (must_precede(other, rollout)) awaited_[&rollout].insert(&other);
      }
    }
    std::set<const Rollout*> placed;
    for (auto next = rollouts_.begin(); next != rollouts_.end();) {
      auto chosen = std::find_if(next, rollouts_.end(), [&](const Rollout& rollout) {
        return std::ranges::includes(placed, awaited_[&rollout]);
      });
      if (chosen == rollouts_.end()) {
        chosen = next;
        std::erase_if(awaited_[&*chosen], [&](const Rollout* other) { return !placed.contains(other); });
        report_.warnings.push_back(
            fmt::format("no order of moves suits {} and the modules that it talks to: in the moment between, what has "
                        "changed in their "
                        "messages does not get across",
                        chosen->report.module));
      }
      placed.insert(&*chosen);
      rollouts_.splice(next, rollouts_, chosen);
      next = std::next(chosen);
    }
  }

  bool check_next_start() try {
    std::map<std::string, Type> configs;
    for (const Rollout& rollout : rollouts_) {
      if (!rollout.report.is_new) continue;
      const ModuleSchema& schema = rollout.target().file->schema;
      configs[rollout.report.module] = schema.config;
      const std::shared_ptr<Build> current = rollout.edit().current();
      if (current && !compare(schema, current->schema()).state_version) {
        report_.warnings.push_back(fmt::format("{} cannot be rolled back, having no migration to state version {}",
                                               current->module, current->schema().state_version));
      }
    }
    if (configs.empty() || !upgrader_.check_start_) return true;
    if (std::string warning = upgrader_.check_start_(configs); !warning.empty())
      report_.warnings.push_back(std::move(warning));
    return true;
  } catch (const std::exception& error) {
    return refuse_for(fmt::format("the node could not start again: {}; change that file first", error.what()));
  }

  bool rehearse() {
    BuildFiles replaced;
    BuildFiles targets;
    for (const Rollout& rollout : rollouts_) {
      if (!rollout.has_work()) continue;
      std::ranges::copy(rollout.replaced(), std::back_inserter(replaced));
      targets.push_back(rollout.target().file);
    }
    if (targets.empty()) return true;
    try {
      Rehearsal rehearsal(upgrader_.router_, upgrader_.jobs_, policy_, replaced, targets, request_.timeout);
      for (Rollout& rollout : rollouts_) {
        if (!rollout.rehearse(rehearsal)) return refuse_for("the rehearsal failed");
      }
    } catch (const std::exception& error) {
      return refuse_for(error.what());
    }
    return refuse_for_losses();
  }

  bool load() {
    const std::lock_guard guard(upgrader_.admitting_);
    check_peers();  // again, since other modules may have changed during the rehearsal
    if (!refuse_for_losses()) return false;
    for (Rollout& rollout : rollouts_) rollout.load();
    return true;
  }

  void move() {
    for (Rollout& rollout : rollouts_) {
      const std::set<const Rollout*>& awaited = awaited_[&rollout];
      const auto failed =
          std::ranges::find_if(awaited, [](const Rollout* other) { return !other->report.succeeded(); });
      if (failed != awaited.end()) {
        rollout.hold_back(fmt::format("all of {} must move first", (*failed)->report.module));
      } else if (!awaited.empty() && !rollout.drain()) {
        rollout.hold_back("its module has not handled, in time, the messages that other modules' old builds sent");
      } else {
        rollout.move();
      }
      if (request_.rollback && request_.only == 0 && !rollout.edit().restart_runs_current())
        report_.warnings.push_back(
            fmt::format("a restart would load the folder's {}.so, which is another build", rollout.report.module));
    }
  }

  /// Whether its latest upgrade came to nothing for it. One that was unchanged goes back only if it is named alone.
  bool sat_out(const Rollout& rollout) {
    const std::lock_guard guard(upgrader_.parts_mutex_);
    const auto part = upgrader_.parts_.find(rollout.report.module);
    if (part == upgrader_.parts_.end() || part->second.generation != rollout.edit().current()->number) return false;
    return part->second.outcome == Part::Outcome::withdrawn ||
           (part->second.outcome == Part::Outcome::unchanged && rollouts_.size() > 1);
  }

  void record_parts() {
    if (request_.only != 0 || (!request_.rollback && std::ranges::none_of(report_.modules, &ModuleReport::is_new)))
      return;
    const std::lock_guard guard(upgrader_.parts_mutex_);
    for (const Rollout& rollout : rollouts_) {
      const std::shared_ptr<Build> current = rollout.edit().current();
      if (!current) continue;
      Part& part = upgrader_.parts_[current->module];
      if (request_.rollback) {
        if (part.outcome == Part::Outcome::withdrawn) part.outcome = Part::Outcome::unchanged;
        continue;
      }
      const bool goes_on =
          part.unfinished && part.generation == current->number && part.outcome == Part::Outcome::changed;
      const Part::Outcome outcome = rollout.report.withdrawn           ? Part::Outcome::withdrawn
                                    : rollout.report.is_new || goes_on ? Part::Outcome::changed
                                                                       : Part::Outcome::unchanged;
      part = {outcome, current->number, !report_.succeeded()};
    }
  }

  Upgrader& upgrader_;
  const UpgradeRequest& request_;
  const LossPolicy policy_;
  UpgradeReport report_;
  /// From the check on, in the order in which they move.
  std::list<Rollout> rollouts_;
  /// For each, those that must have moved before it.
  std::map<const Rollout*, std::set<const Rollout*>> awaited_;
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
