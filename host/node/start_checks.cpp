#include "node/start_checks.hpp"

#include "schema/peers.hpp"

namespace molt::host {

namespace {

NodeFile::ConfigType config_type_of(const Build& build, std::vector<std::string>& warnings) {
  if (!build.is_fallback) return {build.schema().config};
  return forgiving(build.schema().config, build.module,
                   [&](const std::string& warning) { warnings.push_back(warning); });
}

}  // namespace

std::vector<ServiceSettings> services_of(Loader& loader, const NodeFile& file, std::vector<std::string>& warnings) {
  return file.services(
      [&](const std::string& module) { return config_type_of(*loader.ensure_loaded(module), warnings); });
}

std::vector<std::string> entity_configs_of(Loader& loader, const NodeFile& file, std::vector<std::string>& warnings) {
  return file.entity_configs([&](const std::string& module) {
    const std::shared_ptr<Build> build = loader.ensure_loaded(module);
    if (const std::string why = build->file->why_no_entity(); !why.empty()) throw detail::make_error(MOLT_REFUSED, why);
    return config_type_of(*build, warnings);
  });
}

/// Many projects have a logger.lua of their own, which would take the standard logger's place and lose every line.
void check_logger(const Build& logger) {
  if (!logger.file->is_script || logger.schema().messages.contains("LogRecord")) return;
  throw detail::make_error(
      MOLT_REFUSED,
      fmt::format("{} does not handle LogRecord, and so cannot be the node's logger; rename it, or set [log] module",
                  logger.file->file_name()));
}

std::vector<std::string> disagreements_in(const Loader& loader) {
  const std::vector<std::shared_ptr<Build>> builds = loader.live_builds();
  std::vector<Peer> peers;
  for (const std::shared_ptr<Build>& build : builds)
    peers.push_back({build->module, &build->schema(), &build->schema()});
  return find_disagreements(peers);
}

std::string check_next_start(const NodeFile& running, const std::map<std::string, Type>& configs) {
  const auto services_in = [&](const NodeFile& file, bool typed) {
    const auto type_of = [&](const std::string& module) {
      return NodeFile::ConfigType{typed && configs.contains(module) ? configs.at(module) : Type{.kind = "any"}};
    };
    std::ignore = file.entity_configs(type_of);
    return file.services(type_of);
  };
  const auto configs_in = [&](const NodeFile& file) {
    std::vector<Value> found;
    for (const ServiceSettings& service : services_in(file, false)) {
      if (configs.contains(service.module)) found.push_back(service.config);
    }
    return found;
  };
  std::optional<NodeFile> next;
  std::string warning;
  try {
    next = running.reread();
    if (configs_in(*next) != configs_in(running))
      warning = fmt::format(
          "run `apply` now: until then services go without what has changed in {}, and a renamed key has its default",
          running.path().filename().string());
  } catch (const std::exception& error) {  // which is no fault of the release
    warning = fmt::format("the node could not start again: {}", error.what());
  }
  services_in(next.value_or(running), true);
  return warning;
}

}  // namespace molt::host
