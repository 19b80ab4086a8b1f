#include "upgrade/report.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "schema/words.hpp"

namespace molt::host {
namespace {

std::string first_left(const ModuleReport& module) {
  return module.left.empty() ? "" : fmt::format(": {}: {}", module.left.front().service, module.left.front().why);
}

std::string summary_of(const ModuleReport& report, bool dry_run, bool is_promotion) {
  std::string rest;
  if (report.trial != 0 && !report.withdrawn)
    rest = (dry_run ? ", but it would be on trial for " : ", on trial for ") + duration_text(report.trial);
  if (report.ended != 0) rest += fmt::format(", {} ended meanwhile", report.ended);
  if (!report.left.empty()) rest += fmt::format(", {} left{}", report.left.size(), first_left(report));
  if (is_promotion) {
    return fmt::format("{}: generation {} (build {:.12}) has passed its trial, {}{}", report.module, report.generation,
                       report.build_id,
                       report.is_isolated ? "and stays isolated" : fmt::format("{} moved into the node", report.moved),
                       rest);
  }
  if (dry_run)
    return fmt::format("{}: {} rehearsed for build {:.12}, and nothing has changed{}", report.module, report.rehearsed,
                       report.build_id, rest);
  if (report.withdrawn)
    return fmt::format("{}: 0 moved, and build {:.12} is withdrawn{}", report.module, report.build_id, rest);
  if (!report.is_new && report.moved == 0 && report.ended == 0 && report.left.empty())
    return fmt::format("{} is unchanged: nothing to move to generation {}{}", report.module, report.generation, rest);
  return fmt::format("{}: {} moved to generation {} (build {:.12}), longest pause {}{}", report.module, report.moved,
                     report.generation, report.build_id,
                     duration_text(report.pauses.empty() ? 0 : std::ranges::max(report.pauses)), rest);
}

/// As a shell needs it.
std::string quoted(const std::string& word) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("_-.:=/@").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return word;
  std::string text = "'";
  for (const char c : word) text += c == '\'' ? std::string(R"('\'')") : std::string(1, c);
  return text + "'";
}

}  // namespace

bool UpgradeReport::succeeded() const {
  return refusal.empty() && std::ranges::all_of(modules, &ModuleReport::succeeded);
}

std::vector<Nanos> UpgradeReport::pauses() const {
  std::vector<Nanos> all;
  for (const ModuleReport& module : modules) all.insert(all.end(), module.pauses.begin(), module.pauses.end());
  std::ranges::sort(all);
  return all;
}

std::string UpgradeReport::summary(const UpgradeRequest& request) const {
  std::vector<std::string> parts;
  for (const ModuleReport& module : modules)
    parts.push_back(refusal.empty() ? summary_of(module, request.dry_run, is_promotion) : module.module);
  if (refusal.empty()) return fmt::format("{}", fmt::join(parts, "; "));
  if (has_gone_back) return fmt::format("{} went back: {}", fmt::join(parts, ", "), refusal);
  const auto troubled = std::ranges::find_if_not(modules, &ModuleReport::succeeded);
  return fmt::format("{} {} not {}, and nothing has changed: {}{}{}", fmt::join(parts, ", "),
                     parts.size() == 1 ? "is" : "are", request.rollback ? "rolled back" : "upgraded", refusal,
                     troubled != modules.end() ? first_left(*troubled) : "",
                     command.empty() ? "" : "; to accept that: " + command);
}

void UpgradeReport::refuse_losses(const UpgradeRequest& request, const std::function<bool(const Change&)>& is_refused) {
  std::vector<std::string> words = request.words;
  if (words.empty()) {
    words = request.modules;
    words.insert(words.begin(), request.rollback ? "rollback" : "upgrade");
    for (const std::string& field : request.drop) words.insert(words.end(), {"--drop", field});
  }
  std::vector<std::string> losses;
  std::vector<std::string> fields;
  for (const ModuleReport& module : modules) {
    for (const Change& change : module.changes) {
      if (!is_refused(change)) continue;
      losses.push_back(fmt::format("{}{} {} ({})", modules.size() > 1 ? module.module + "'s " : "", change.part,
                                   change.field, change.what));
      if (std::ranges::find(fields, change.field) == fields.end()) fields.push_back(change.field);
    }
  }
  if (losses.empty()) return;
  for (const std::string& field : fields) words.insert(words.end(), {"--drop", field});
  std::ranges::transform(words, words.begin(), quoted);
  refusal = fmt::format("it would lose {}", fmt::join(losses, ", "));
  command = fmt::format("molt ctl {}", fmt::join(words, " "));
}

}  // namespace molt::host
