#include "node/applier.hpp"

#include "node/fixed_settings.hpp"
#include "node/module_options.hpp"
#include "node/start_checks.hpp"
#include "schema/json.hpp"

namespace molt::host {

NodeFile Applier::applied() const {
  const std::lock_guard guard(mutex_);
  return applied_;
}

Json Applier::apply(bool dry_run) {
  const std::lock_guard guard(applying_);
  const NodeFile file = applied_.reread();
  std::vector<std::string> warnings;
  const OptionsByModule modules = load_module_options(loader_, file);
  const std::vector<ServiceSettings> services = services_of(loader_, file, warnings);
  entity_configs_of(loader_, file, warnings);
  for (const std::string& warning : warnings) log_(Level::warn, "{}", warning);

  std::vector<Supervisor::Step> steps = apply_module_options(loader_, placer_, modules, dry_run);
  std::ranges::move(supervisor_.apply(services, dry_run), std::back_inserter(steps));
  // Only a change of the file's level undoes a `loglevel`.
  if (const Level level = file.settings().log; level != applied_.settings().log) {
    steps.push_back({"logger", "set the log level", {}});
    if (!dry_run) log_.set_level(level);
  }
  if (!dry_run) {
    const std::lock_guard changing(mutex_);
    applied_ = file;
  }
  Json result{{"summary", ""},
              {"changes", Json::array()},
              {"needs_restart", keys_needing_restart(started_with_, file.settings())}};
  std::string failure;
  for (const Supervisor::Step& step : steps) {
    result["changes"].push_back({{"service", step.service}, {"change", step.change}, {"error", step.error}});
    if (failure.empty() && !step.error.empty()) failure = fmt::format("{}: {}", step.service, step.error);
  }
  result["summary"] = fmt::format("{} {}", steps.size(), dry_run ? "to change" : "changed");
  if (!result["needs_restart"].empty())
    result["warning"] =
        fmt::format("only a restart of the node changes {}", fmt::join(result["needs_restart"].get<Words>(), ", "));
  if (!failure.empty()) throw PartialFailure(failure, std::move(result));
  return result;
}

}  // namespace molt::host
