#include "node/shutdown.hpp"

#include <map>
#include <ranges>
#include <unordered_set>

#include "core/core.hpp"

namespace molt::host {
namespace {

/// A module with more services than this has them stop together, where its oldest would: a thousand agents that
/// each save in turn would not be done by the deadline.
constexpr std::size_t most_in_turn = 32;

/// Who is to stop next, of those with the lowest rank. `services` are oldest first.
std::vector<std::vector<ServiceId>> plan(const std::vector<Snapshot>& services, Rank rank) {
  auto of_rank = services | std::views::filter([&](const Snapshot& service) { return service.rank == rank; });
  std::map<std::string_view, std::vector<ServiceId>> by_module;
  for (const Snapshot& service : of_rank) by_module[service.generation->module].push_back(service.id);
  std::vector<std::vector<ServiceId>> groups;
  for (const Snapshot& service : of_rank) {
    const std::vector<ServiceId>& kin = by_module[service.generation->module];
    if (kin.size() <= most_in_turn) {
      groups.push_back({service.id});
    } else if (kin.front() == service.id) {
      groups.emplace_back(kin.rbegin(), kin.rend());
    }
  }
  std::ranges::reverse(groups);
  return groups;
}

}  // namespace

std::string Stopped::failure() const {
  if (late.empty()) return fmt::format("{}", fmt::join(failures | std::views::take(10), "; "));
  const std::string more = late.size() > 10 ? fmt::format(" and {} more", late.size() - 10) : "";
  return fmt::format("{}{} did not stop in time", fmt::join(late | std::views::take(10), ", "), more);
}

Stopped stop_together(Core& core, const std::vector<ServiceId>& services, Nanos deadline) {
  struct Shared {
    std::mutex mutex;
    std::condition_variable changed;
    std::unordered_set<ServiceId> running;
    std::vector<std::string> failures;
  };
  const auto shared = std::make_shared<Shared>();
  shared->running.insert(services.begin(), services.end());
  for (const ServiceId id : services) {
    core.run_on(id, [shared, id](Context* service) {
      const auto ended = [shared, id,
                          module = service != nullptr ? service->generation()->module : ""](const Ending& ending) {
        const std::lock_guard guard(shared->mutex);
        if (!ending.failure.empty())
          shared->failures.push_back(
              fmt::format("{}: {}", ending.names.empty() ? module : ending.names.front(), ending.failure));
        if (shared->running.erase(id); shared->running.empty()) shared->changed.notify_one();
      };
      if (service == nullptr) return ended({});
      service->when_ended(ended);
      service->stop({});
    });
  }
  std::unique_lock lock(shared->mutex);
  shared->changed.wait_until(lock, std::chrono::steady_clock::time_point(std::chrono::nanoseconds(deadline)),
                             [&] { return shared->running.empty(); });
  Stopped stopped{.failures = shared->failures};
  const std::unordered_set<ServiceId> late = shared->running;
  lock.unlock();
  for (const ServiceId id : late) stopped.late.push_back(core.label(id));
  return stopped;
}

Stopped stop_in_order(Core& core, const std::vector<ServiceId>& configured, Nanos deadline) {
  Stopped all;
  const auto stop = [&](const std::vector<ServiceId>& group) {
    if (!all.late.empty()) return;
    Stopped stopped = stop_together(core, group, deadline);
    all.late = std::move(stopped.late);
    all.failures.insert(all.failures.end(), stopped.failures.begin(), stopped.failures.end());
  };
  // A service may launch others until it stops. A few rounds see those out, and the end of the node kills the rest.
  const auto stop_unlisted = [&] {
    for (int round = 0; round < 8; ++round) {
      const std::vector<Snapshot> services = core.snapshots();
      std::vector<std::vector<ServiceId>> groups = plan(services, Rank::launched);
      std::ranges::move(plan(services, Rank::unique), std::back_inserter(groups));
      if (groups.empty()) return;
      std::ranges::for_each(groups, stop);
    }
  };
  stop_unlisted();
  const ServiceId logger = core.names().find("logger");
  for (auto id = configured.rbegin(); id != configured.rend(); ++id) {
    if (*id != logger) stop({*id});
  }
  stop_unlisted();
  return all;
}

}  // namespace molt::host
