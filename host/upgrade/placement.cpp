#include "upgrade/placement.hpp"

#include <deque>
#include <set>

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

void Placer::await_handlers(const std::vector<std::shared_ptr<Build>>& builds) {
  const std::vector<Snapshot> services = services_.snapshots();
  for (const std::shared_ptr<Build>& build : builds) {
    std::vector<ServiceId> ids;
    for (const Snapshot& service : services) {
      if (service.generation == build && service.isolated) ids.push_back(service.id);
    }
    const Nanos patience = later(loader_.options_of(build->module).hang_after, nanos(std::chrono::seconds(1)));
    jobs_.ask_all(ids, patience, [](Service& /*has_a_turn*/) { return true; });
  }
}

/// The trial stays on until the moves are done, so that a crash meanwhile still leads back.
UpgradeReport Placer::promote(ReleaseTrial& trial) {
  std::vector<std::shared_ptr<Build>> builds = trial.builds();
  std::ranges::sort(builds, {}, &Build::module);  // the order of Edits
  await_handlers(builds);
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
  if (!report.succeeded()) await_handlers(builds);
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
    ModuleReport report = fetch_back(build, failed.timeout);
    // The node's file may have changed during the trial.
    std::ranges::move(place(build->module), std::back_inserter(report.left));
    for (const ModuleReport::Left& left : report.left)
      log_(Level::warn, "after the failed trial of {}, {} has not moved: {}", build->module, left.service, left.why);
  }
}

ModuleReport Placer::fetch_back(const std::shared_ptr<Build>& failed, Nanos timeout) {
  const std::shared_ptr<Build> previous = Trials::way_back(failed);
  UpgradeRequest request{.rollback = true, .timeout = timeout};
  for (const Change& change : compare(failed->schema(), previous->schema()).changes)
    request.drop.push_back(change.field);
  ModuleReport report;
  Rollout rollout(loader_, services_, router_, jobs_, request, failed->module, report);
  rollout.edit().note_failed_trial(*failed);
  rollout.move_unchecked(*failed, previous, previous->is_isolated);
  return report;
}

std::vector<std::shared_ptr<Build>> Placer::misplaced(const OptionsByModule& modules) const {
  std::vector<std::shared_ptr<Build>> builds = loader_.live_builds();
  std::set<std::pair<const Generation*, bool>> places;
  for (const Snapshot& service : services_.snapshots()) places.emplace(service.generation.get(), service.isolated);
  std::erase_if(builds, [&](const std::shared_ptr<Build>& build) {
    if (!modules.contains(build->module) || build->trial()) return true;
    const bool isolate = modules.at(build->module).isolate;
    return build->is_isolated == isolate && !places.contains({build.get(), !isolate});
  });
  return builds;
}

std::vector<ModuleReport::Left> Placer::place(const std::string& module) {
  const UpgradeRequest request;
  ModuleReport report;
  for (const std::shared_ptr<Build>& build : misplaced({{module, loader_.options_of(module)}})) {
    Rollout rollout(loader_, services_, router_, jobs_, request, module, report);
    if (!build->trial()) rollout.move_unchecked(*build, build, rollout.edit().is_isolated());
  }
  return std::move(report.left);
}

}  // namespace molt::host
