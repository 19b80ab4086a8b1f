#include <fmt/chrono.h>

#include "admin/standard_commands.hpp"
#include "schema/json.hpp"
#include "upgrade/upgrade.hpp"

namespace molt::host {
namespace {

Json modules(Loader& loader) {
  const std::vector<GenerationInfo> generations = loader.generations();
  Json rows = Json::array();
  for (const GenerationInfo& each : generations) {
    const std::tm loaded = fmt::gmtime(std::chrono::system_clock::to_time_t(each.loaded));
    rows.push_back({{"module", each.module},
                    {"generation", each.number},
                    {"status", each.status},
                    {"services", each.services},
                    {"build_id", each.build_id},
                    {"loaded", fmt::format("{:%FT%TZ}", loaded)}});
  }
  for (const std::string& name : modules_in(loader.folders())) {
    if (std::ranges::find(generations, name, &GenerationInfo::module) != generations.end()) continue;
    rows.push_back({{"module", name},
                    {"generation", nullptr},
                    {"status", "available"},
                    {"services", 0},
                    {"build_id", nullptr},
                    {"loaded", nullptr}});
  }
  return rows;
}

Json reload(Loader& loader, const std::string& module) {
  Loader::Edit edit(loader, module);
  const std::shared_ptr<Build> build = edit.prepare();
  const bool changed = build != edit.current();
  edit.publish(build);
  const std::string summary =
      changed ? fmt::format("{}: new services get generation {} (build {:.12})", module, build->number, build->build_id)
              : fmt::format("{} is unchanged: generation {} stays current", module, build->number);
  return {{"summary", summary}, {"changed", changed}, {"generation", build->number}, {"build_id", build->build_id}};
}

Json move_services(Router& router, Upgrader& upgrader, const Request& request, bool rollback) {
  UpgradeRequest wanted{.module = request.get("MODULE"),
                        .rollback = rollback,
                        .dry_run = request.has("--dry-run"),
                        .drop = request.all("--drop"),
                        .progress = request.progress};
  wanted.timeout = request.duration("--timeout", wanted.timeout);
  if (request.has("--only")) wanted.only = find_service(router, request.get("--only")).id;
  const UpgradeReport report = upgrader.upgrade(wanted);

  const auto pause_us = [&](std::size_t percent) {
    return report.pauses.empty() ? 0 : report.pauses[(report.pauses.size() - 1) * percent / 100] / 1000;
  };
  Json result{
      {"summary", report.summary(wanted)}, {"generation", report.generation}, {"build_id", report.build_id},
      {"rehearsed", report.rehearsed},     {"moved", report.moved},           {"longest_pause_us", pause_us(100)},
      {"p99_pause_us", pause_us(99)},      {"changes", Json::array()},        {"left", Json::array()}};
  for (const Change& change : report.changes)
    result["changes"].push_back(
        {{"part", change.part}, {"field", change.field}, {"change", change.what}, {"loses", change.loses}});
  for (const UpgradeReport::Left& left : report.left)
    result["left"].push_back({{"service", left.service}, {"why", left.why}});
  if (rollback && report.refusal.empty())
    result["warning"] = fmt::format("a restart would load the folder's {}.so, whatever build that is", wanted.module);
  if (!report.succeeded()) throw PartialFailure(report.summary(wanted), std::move(result));
  return result;
}

}  // namespace

Json describe_module(const std::string& name, const std::string& build_id, const ModuleSchema& schema) {
  Json messages = Json::array();
  for (const auto& [message, types] : schema.messages)
    messages.push_back({{"message", message}, {"fields", types.type.text()}, {"reply", types.reply.text()}});
  std::vector<std::uint32_t> earlier;
  for (const auto& [version, state] : schema.earlier) earlier.push_back(version);
  return {{"module", name},
          {"build_id", build_id},
          {"config", schema.config.text()},
          {"state", schema.state.text()},
          {"state_version", schema.state_version},
          {"migrates_from", earlier},
          {"upgradable", !schema.other_members},
          {"messages", std::move(messages)}};
}

void add_module_commands(Commands& commands, Router& router, Loader& loader, Upgrader& upgrader) {
  const std::string flags = " MODULE [--dry-run] [--only SERVICE] [--drop FIELD]... [--timeout 5s]";
  commands.add({"modules", "List the modules and their generations", [&](const Request&) { return modules(loader); }});
  commands.add({"describe MODULE", "Show a module's messages, config and state", [&](const Request& r) {
                  const std::shared_ptr<Build> build = loader.ensure_loaded(r.get("MODULE"));
                  return describe_module(build->module, build->build_id, build->schema);
                }});
  commands.add({"reload MODULE", "Load the folder's file, for new services only",
                [&](const Request& r) { return reload(loader, r.get("MODULE")); }, true});
  commands.add({"upgrade" + flags, "Reload, and move running services to the new code",
                [&](const Request& r) { return move_services(router, upgrader, r, false); }, true});
  commands.add({"rollback" + flags, "Move them back to the previous build",
                [&](const Request& r) { return move_services(router, upgrader, r, true); }, true});
}

}  // namespace molt::host
