#include <fmt/chrono.h>

#include <numeric>

#include "admin/standard_commands.hpp"
#include "loader/edit.hpp"
#include "schema/json.hpp"
#include "schema/words.hpp"
#include "upgrade/upgrade.hpp"

namespace molt::host {
namespace {

std::string time_until(Nanos time) { return duration_text(std::max<Nanos>(time - read_clock(CLOCK_MONOTONIC), 0)); }

Json note_on(const GenerationInfo& generation) {
  if (generation.restart_at > read_clock(CLOCK_MONOTONIC))
    return "it keeps crashing, so its services go on in " + time_until(generation.restart_at);
  return generation.note.empty() ? Json() : Json(generation.note);
}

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
                    {"loaded", fmt::format("{:%FT%TZ}", loaded)},
                    {"isolated", each.is_isolated},
                    {"pid", each.pid != 0 ? Json(each.pid) : Json()},
                    {"trial", each.trial_ends_at ? Json(time_until(*each.trial_ends_at)) : Json()},
                    {"crashes", each.crashes},
                    {"note", note_on(each)}});
  }
  for (const std::string& name : modules_in(loader.folders())) {
    if (std::ranges::find(generations, name, &GenerationInfo::module) != generations.end()) continue;
    rows.push_back({{"module", name},
                    {"generation", nullptr},
                    {"status", "available"},
                    {"services", 0},
                    {"build_id", nullptr},
                    {"loaded", nullptr},
                    {"isolated", loader.options_of(name).isolate},
                    {"pid", nullptr},
                    {"trial", nullptr},
                    {"crashes", 0},
                    {"note", nullptr}});
  }
  return rows;
}

Json reload(Loader& loader, const std::string& module) {
  Loader::Edit edit(loader, module);
  const bool changed = edit.reload();
  const std::shared_ptr<Build> build = edit.current();
  const std::string summary =
      changed ? fmt::format("{}: new services get generation {} (build {:.12})", module, build->number, build->build_id)
              : fmt::format("{} is unchanged: generation {} stays current", module, build->number);
  return {{"summary", summary}, {"changed", changed}, {"generation", build->number}, {"build_id", build->build_id}};
}

/// The counts are of all the modules together. With several, each row also names its module.
Json to_json(const UpgradeReport& report, const UpgradeRequest& request) {
  const bool several = report.modules.size() > 1;
  const std::vector<Nanos> pauses = report.pauses();
  const auto pause_us = [&](std::size_t percent) {
    return pauses.empty() ? 0 : pauses[(pauses.size() - 1) * percent / 100] / 1000;
  };
  const auto total = [&](std::size_t ModuleReport::* count) {
    return std::transform_reduce(report.modules.begin(), report.modules.end(), std::size_t{0}, std::plus(),
                                 std::mem_fn(count));
  };
  Json result{{"summary", report.summary(request)}};
  for (const ModuleReport& module : report.modules) {
    if (several) {
      result["modules"].push_back({{"module", module.module},
                                   {"generation", module.generation},
                                   {"build_id", module.build_id},
                                   {"moved", module.moved}});
    } else {
      result.update({{"generation", module.generation}, {"build_id", module.build_id}});
    }
  }
  result.update({{"rehearsed", total(&ModuleReport::rehearsed)},
                 {"moved", total(&ModuleReport::moved)},
                 {"longest_pause_us", pause_us(100)},
                 {"p99_pause_us", pause_us(99)},
                 {"changes", Json::array()},
                 {"left", Json::array()}});
  for (const ModuleReport& module : report.modules) {
    const auto add_row = [&](const char* table, const Json& columns) {
      result[table].emplace_back(several ? Json{{"module", module.module}} : Json::object()).update(columns);
    };
    for (const Change& change : module.changes)
      add_row("changes",
              {{"part", change.part}, {"field", change.field}, {"change", change.what}, {"loses", change.loses}});
    for (const ModuleReport::Left& left : module.left) add_row("left", {{"service", left.service}, {"why", left.why}});
  }
  if (report.refusal.empty() && !report.warnings.empty())
    result["warning"] = fmt::format("{}", fmt::join(report.warnings, "; "));
  return result;
}

Json answer(const UpgradeReport& report, const UpgradeRequest& request) {
  if (!report.succeeded()) throw PartialFailure(report.summary(request), to_json(report, request));
  return to_json(report, request);
}

Json move_services(Router& router, Upgrader& upgrader, const Request& request, bool rollback) {
  UpgradeRequest wanted{.modules = request.all("MODULE"),
                        .rollback = rollback,
                        .dry_run = request.has("--dry-run"),
                        .drop = request.all("--drop"),
                        .progress = request.progress,
                        .words = request.words};
  wanted.timeout = request.duration("--timeout", wanted.timeout);
  if (request.has("--only")) {
    if (wanted.modules.size() > 1) throw Error(usage_error, "--only is for one service, and so for one module");
    wanted.only = find_service(router, request.get("--only")).id;
  }
  if (request.has("--trial"))
    wanted.trial = lower_case(request.get("--trial")) == "none" ? 0 : request.duration("--trial", 0);
  return answer(upgrader.upgrade(wanted), wanted);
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
  const std::string flags = " MODULE... [--dry-run] [--only SERVICE] [--trial 10min] [--drop FIELD]... [--timeout 5s]";
  commands.add({"modules", "List the modules and their generations", [&](const Request&) { return modules(loader); }});
  commands.add({"describe MODULE", "Show a module's messages, config and state", [&](const Request& r) {
                  const std::shared_ptr<Build> build = loader.ensure_loaded(r.get("MODULE"));
                  return describe_module(build->module, build->build_id, build->schema());
                }});
  commands.add({"reload MODULE", "Load the folder's file, for new services only",
                [&](const Request& r) { return reload(loader, r.get("MODULE")); }, true});
  commands.add({"upgrade" + flags, "Load the folder's files, and move running services to them as one release",
                [&](const Request& r) { return move_services(router, upgrader, r, false); }, true});
  commands.add({"rollback" + flags, "Move them back to the last builds that ran",
                [&](const Request& r) { return move_services(router, upgrader, r, true); }, true});
  commands.add({"promote MODULE", "End a trial now, as if it had lasted",
                [&](const Request& r) { return answer(upgrader.placer().promote(r.get("MODULE")), {}); }, true});
}

}  // namespace molt::host
