#include "node/module_options.hpp"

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
  std::vector<Supervisor::Step> steps;
  std::vector<std::size_t> to_place;
  for (const GenerationInfo& loaded : loader.generations()) {
    if (loaded.status != "current") continue;
    const auto found = wanted.find(loaded.module);
    const ModuleOptions options = found != wanted.end() ? found->second : ModuleOptions();
    if (!placer.misplaced(loaded.module, options.isolate).empty()) {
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
