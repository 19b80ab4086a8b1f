#include <charconv>

#include "admin/standard_commands.hpp"
#include "core/core.hpp"
#include "loader/loader.hpp"
#include "schema/json.hpp"
#include "schema/words.hpp"

namespace molt::host {
namespace {

/// A snapshot with the id 0 stands for all of a kind's entities.
Json identity(const Core& core, const Snapshot& service) {
  Words names = core.names.of(service.id);
  if (const Durability* entity = service.durability.get())
    names.insert(names.begin(), service.id != 0 ? entity->name() : entity->group() + "/*");
  return {{"address", service.id != 0 ? Address(core.router.address_of(service.id)).text() : ""},
          {"name", fmt::format("{}", fmt::join(names, ","))},
          {"module", service.generation->module}};
}

const char* status_of(Phase phase) {
  if (phase == Phase::running) return "running";
  return phase < Phase::running ? "starting" : "stopping";
}

Json list(const Core& core, const Request& request) {
  const std::optional module = request.has("--module") ? std::optional(request.get("--module")) : std::nullopt;
  Json rows = Json::array();
  for (const Snapshot& service : core.services.snapshots()) {
    if (module && service.generation->module != *module) continue;
    Json& row = rows.emplace_back(identity(core, service));
    row["generation"] = service.generation->number;
    row["status"] = status_of(service.phase);
  }
  return rows;
}

/// Each column of `stat` that is a count.
constexpr std::array<std::pair<const char*, std::uint64_t Snapshot::*>, 8> counts{{{"mailbox", &Snapshot::depth},
                                                                                   {"peak", &Snapshot::peak},
                                                                                   {"messages", &Snapshot::messages},
                                                                                   {"refused", &Snapshot::refused},
                                                                                   {"errors", &Snapshot::errors},
                                                                                   {"crashes", &Snapshot::crashes},
                                                                                   {"calls", &Snapshot::calls},
                                                                                   {"timers", &Snapshot::timers}}};

/// Makes one row of each kind's entities, and returns how many each has.
Json merge_entities(std::vector<Snapshot>& services, std::unordered_map<ServiceId, std::uint64_t>& sockets,
                    std::map<std::string, std::uint64_t>& sockets_by_kind) {
  std::map<std::string, Snapshot> kinds;
  Json live = Json::object();
  for (const Snapshot& service : services) {
    if (!service.durability) continue;
    const std::string& kind = service.durability->group();
    live[kind] = live.value(kind, 0) + 1;
    if (sockets.contains(service.id)) sockets_by_kind[kind] += sockets[service.id];
    Snapshot& all = kinds
                        .try_emplace(kind, Snapshot{.generation = service.generation,
                                                    .born = service.born,
                                                    .durability = service.durability})
                        .first->second;
    const std::uint64_t peak = std::max(all.peak, service.peak);
    for (const auto& [column, member] : counts) all.*member += service.*member;
    all.peak = peak;
    all.busy += service.busy;
    all.load += service.load;
  }
  std::erase_if(services, [](const Snapshot& service) { return service.durability != nullptr; });
  for (auto& [kind, all] : kinds) services.push_back(std::move(all));
  return live;
}

/// Sorting and cutting here keeps `molt top` quick however many services there are.
void keep_top(std::vector<Snapshot>& services, const Request& request) {
  std::size_t limit = services.size();
  const std::string digits = request.get("--limit", std::to_string(limit));
  if (std::from_chars(digits.data(), digits.data() + digits.size(), limit).ptr != digits.data() + digits.size())
    throw Error(usage_error, "--limit needs a number");
  const auto end = services.begin() + static_cast<std::ptrdiff_t>(std::min(limit, services.size()));
  const std::string column = lower_case(request.get("--sort"));
  const auto* const count = std::ranges::find(counts, column, [](const auto& each) { return each.first; });
  const auto sort_by = [&](auto key) {
    std::ranges::partial_sort(services, end, std::greater(), [&](const Snapshot& service) {
      return std::tuple(service.*key, service.busy, ~service.born);
    });
  };
  if (count != counts.end()) {
    sort_by(count->second);
  } else if (column == "busy_ms") {
    sort_by(&Snapshot::busy);
  } else if (column == "load") {
    sort_by(&Snapshot::load);
  } else if (!column.empty()) {
    throw Error(
        usage_error,
        "--sort takes one of load, busy_ms, mailbox, peak, messages, refused, errors, crashes, calls and timers");
  }
  services.erase(end, services.end());
}

Json stat(const Core& core, const Loader& loader, const Request& request) {
  std::vector<Snapshot> services = request.has("SERVICE")
                                       ? std::vector{find_service(core.router, request.get("SERVICE"))}
                                       : core.services.snapshots();
  Json node{{"name", core.options.node_name}, {"workers", core.options.workers}, {"services", services.size()}};
  auto sockets = core.extensions.count_sockets();
  std::map<std::string, std::uint64_t> sockets_by_kind;
  if (!request.has("SERVICE")) node["entities"] = merge_entities(services, sockets, sockets_by_kind);
  keep_top(services, request);
  Json rows = Json::array();
  for (const Snapshot& service : services) {
    Json& row = rows.emplace_back(identity(core, service));
    row["load"] = std::round(service.load * 100) / 100;
    row["busy_ms"] = service.busy / 1'000'000;
    for (const auto& [column, member] : counts) row[column] = service.*member;
    row["sockets"] = service.id != 0 ? sockets[service.id] : sockets_by_kind[service.durability->group()];
  }
  if (request.has("SERVICE")) return rows.front();
  for (const molt_status status :
       {MOLT_NO_SERVICE, MOLT_SERVICE_EXITED, MOLT_MAILBOX_FULL, MOLT_TOO_LARGE, MOLT_UNREACHABLE}) {
    node["refused"][molt_status_code(status)] = core.router.refusals(status);
  }
  node["crashes"] = loader.crashes();
  node["late_replies"] = core.router.late_replies();
  node["dropped_log_lines"] = core.log.dropped();
  return {{"node", std::move(node)}, {"services", std::move(rows)}};
}

}  // namespace

void add_stat_commands(Commands& commands, const Core& core, const Loader& loader) {
  commands.add(
      {"list [--module MODULE]", "List the services, oldest first", [&](const Request& r) { return list(core, r); }});
  commands.add({"stat [SERVICE] [--sort COLUMN] [--limit N]", "Show mailboxes, counts and busy time",
                [&](const Request& r) { return stat(core, loader, r); }});
}

}  // namespace molt::host
