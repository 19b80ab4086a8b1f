#include "node/module_options.hpp"

#include <set>

namespace molt::host {

OptionsByModule load_module_options(Loader& loader, const NodeFile& file) {
  OptionsByModule first = file.modules([&](const ModuleSettings& module) {
    if (!loader.is_loaded(module.name)) find_module(loader.folders(), module.name);
  });
  for (const GenerationInfo& loaded : loader.generations()) first[loaded.module] = loader.options_of(loaded.module);
  loader.set_options(std::move(first));
  return file.modules([&](const ModuleSettings& module) {
    const std::string why = module.isolate ? loader.ensure_loaded(module.name)->file->why_not_isolable() : "";
    if (!why.empty()) throw detail::make_error(MOLT_REFUSED, why);
  });
}

std::vector<Supervisor::Step> apply_module_options(Loader& loader, Placer& placer, const OptionsByModule& wanted,
                                                   bool dry_run) {
  std::vector<GenerationInfo> current = loader.generations();
  std::erase_if(current, [](const GenerationInfo& loaded) { return loaded.status != "current"; });
  OptionsByModule with_defaults = wanted;
  for (const GenerationInfo& loaded : current) with_defaults.try_emplace(loaded.module);
  std::set<std::string> misplaced;
  for (const std::shared_ptr<Build>& build : placer.misplaced(with_defaults)) misplaced.insert(build->module);

  std::vector<Supervisor::Step> steps;
  std::vector<std::size_t> to_place;
  for (const GenerationInfo& loaded : current) {
    const ModuleOptions& options = with_defaults.at(loaded.module);
    if (misplaced.contains(loaded.module)) {
      to_place.push_back(steps.size());
      steps.push_back({loaded.module, options.isolate ? "isolate the module" : "move the module into the node", {}});
    } else if (options != loader.options_of(loaded.module)) {
      steps.push_back({loaded.module, "change the module's keys", {}});
    }
  }
  if (dry_run) return steps;
  loader.set_options(wanted);
  for (const std::size_t index : to_place) {
    const std::vector<ModuleReport::Left> left = placer.place(steps[index].service);
    if (left.empty()) continue;
    steps[index].error =
        fmt::format("{} left, for another `apply`: {}: {}", left.size(), left.front().service, left.front().why);
  }
  return steps;
}

}  // namespace molt::host
