#include "upgrade/placement.hpp"

#include <deque>

#include "upgrade/rollout.hpp"

namespace molt::host {

UpgradeReport Placer::promote(const std::string& module) {
  std::shared_ptr<Build> newest;
  for (const std::shared_ptr<Build>& build : loader_.live_builds()) {
    if (build->module == module && build->trial() && !build->has_failed_trial()) newest = build;
  }
  const std::shared_ptr<ReleaseTrial> trial = newest ? ReleaseTrial::of(*newest) : nullptr;
  newest.reset();
  UpgradeReport report = trial ? promote(*trial) : UpgradeReport();
  if (report.modules.empty()) throw detail::make_error(MOLT_REFUSED, fmt::format("{:.64} is not on trial", module));
  return report;
}

void Placer::conclude(ReleaseTrial& trial) try {
  if (trial.failure()) return clear_up_after(trial);
  promote(trial);
} catch (const std::exception& error) {
  log_(Level::error, "cannot end a trial: {}", error.what());
}

/// The trial stays on until the moves are done, so that a crash meanwhile still leads back.
UpgradeReport Placer::promote(ReleaseTrial& trial) {
  std::vector<std::shared_ptr<Build>> builds = trial.builds();
  std::ranges::sort(builds, {}, &Build::module);  // the order of Edits
  const UpgradeRequest request{.timeout = trial.timeout};
  UpgradeReport report{.is_promotion = true};
  report.modules.resize(builds.size());
  std::deque<Rollout> rollouts;
  for (const std::shared_ptr<Build>& build : builds)
    rollouts.emplace_back(loader_, services_, router_, jobs_, request, build->module, report.modules[rollouts.size()]);
  // Another thread has been here first, or a release has taken a build into its own trial.
  if (trial.builds().size() != builds.size()) {
    rollouts.clear();
    return promote(trial);
  }
  if (builds.empty()) return report;

  for (std::size_t i = 0; i < builds.size() && !trial.failure(); ++i) {
    // One that a later build has replaced keeps what services it has where they are.
    const bool is_wanted = builds[i]->number >= rollouts[i].edit().current()->number;
    rollouts[i].move_unchecked(*builds[i], builds[i], !is_wanted || rollouts[i].edit().is_isolated());
  }
  if (trial.pass()) {
    for (std::size_t i = 0; i < builds.size(); ++i) {
      builds[i]->isolation->set_trial(nullptr);
      rollouts[i].edit().pass_trial(*builds[i]);
    }
  } else {
    report.note_failed_trial(trial.failure().value_or(""));
    rollouts.clear();
    clear_up_after(trial);
  }
  log_(report.succeeded() ? Level::info : Level::warn, "{}", report.summary(request));
  return report;
}

void Placer::clear_up_after(ReleaseTrial& failed) {
  for (const std::shared_ptr<Build>& build : failed.builds()) {
    const std::shared_ptr<Build> previous = Trials::way_back(build);
    UpgradeRequest request{.rollback = true, .timeout = failed.timeout};
    for (const Change& change : compare(build->schema(), previous->schema()).changes)
      request.drop.push_back(change.field);
    ModuleReport report;
    Rollout rollout(loader_, services_, router_, jobs_, request, build->module, report);
    if (build->number > rollout.edit().current()->number) rollout.edit().note_fell_short();
    // Again, for a service that was just about to start a process.
    build->isolation->kill("its trial has failed");
    // Those that a promotion had moved into the node have lost nothing, and so must be fetched.
    if (!build->is_isolated) rollout.move_unchecked(*build, previous, previous->is_isolated);
    for (const ModuleReport::Left& left : report.left)
      log_(Level::warn, "{} stays on a build that has failed its trial: {}", left.service, left.why);
  }
}

UpgradeReport Placer::place(const std::string& module) {
  const UpgradeRequest request;
  UpgradeReport report{.modules = {{}}};
  Rollout rollout(loader_, services_, router_, jobs_, request, module, report.modules.front());
  const std::shared_ptr<Build> build = rollout.edit().current();
  if (build && !build->trial()) rollout.move_unchecked(*build, build, rollout.edit().is_isolated());
  return report;
}

}  // namespace molt::host
