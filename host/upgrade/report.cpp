#include "upgrade/report.hpp"

#include <fmt/format.h>

#include "schema/words.hpp"

namespace molt::host {

std::string UpgradeReport::summary(const UpgradeRequest& request) const {
  const std::string first_left = left.empty() ? "" : fmt::format(": {}: {}", left.front().service, left.front().why);
  if (!refusal.empty())
    return fmt::format("{} is not {}, and nothing has changed: {}{}", request.module,
                       request.rollback ? "rolled back" : "upgraded", refusal, first_left);
  std::string rest = ended == 0 ? "" : fmt::format(", {} ended meanwhile", ended);
  if (!left.empty()) rest += fmt::format(", {} left{}", left.size(), first_left);
  if (request.dry_run)
    return fmt::format("{}: {} rehearsed for build {:.12}, and nothing has changed{}", request.module, rehearsed,
                       build_id, rest);
  if (!is_new && moved == 0 && rest.empty())
    return fmt::format("{} is unchanged: nothing to move to generation {}", request.module, generation);
  return fmt::format("{}: {} moved to generation {} (build {:.12}), longest pause {}{}", request.module, moved,
                     generation, build_id, duration_text(pauses.empty() ? 0 : pauses.back()), rest);
}

}  // namespace molt::host
