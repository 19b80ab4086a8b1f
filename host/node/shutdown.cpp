#include "node/shutdown.hpp"

#include <map>
#include <ranges>
#include <unordered_set>

namespace molt::host {
namespace {

/// A module with more services than this has them stop together, where its oldest would: a thousand agents that
/// each save in turn would not be done by the deadline.
constexpr std::size_t most_in_turn = 32;
/// Of those, how many may be waiting on calls, or for their turn, before more are asked to stop.
constexpr std::size_t most_calling = 256;
constexpr Nanos review_interval = nanos(std::chrono::milliseconds(10));

Nanos now() { return read_clock(CLOCK_MONOTONIC); }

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

/// Shared with the services' last turns, which may come after the shutdown has given up.
struct Shutdown::Progress {
  void ended(ServiceId id, std::string failure) {
    const std::lock_guard guard(mutex);
    if (!failure.empty()) failures.emplace_back(id, std::move(failure));
    left_behind.erase(id);
    if (running.erase(id); running.size() - left_behind.size() <= wake_at) parker.unpark();
  }

  /// Until no more than `count` are running that have not been left behind, or that time.
  void wait_for(std::size_t count, Nanos until) {
    std::unique_lock lock(mutex);
    wake_at = count;
    parker.try_park();
    if (running.size() - left_behind.size() <= count) return;
    lock.unlock();
    parker.park(until);
  }

  std::mutex mutex;
  Parker parker;
  std::unordered_set<ServiceId> running;
  std::unordered_set<ServiceId> left_behind;
  std::size_t wake_at = 0;
  std::vector<std::pair<ServiceId, std::string>> failures;
};

Stopped Shutdown::run(const std::vector<ServiceId>& configured, const std::function<void(ServiceId)>& before) {
  progress_ = std::make_shared<Progress>();
  stop_unlisted();
  const ServiceId logger = router_.resolve("logger");
  for (auto id = configured.rbegin(); id != configured.rend(); ++id) {
    before(*id);
    if (*id != logger) stop_together({*id});
  }
  stop_unlisted();

  // What a stuck handler is doing may still be worth finishing.
  std::unique_lock lock(progress_->mutex);
  progress_->left_behind.clear();
  lock.unlock();
  progress_->wait_for(0, deadline_);

  lock.lock();
  const std::unordered_set<ServiceId> late = progress_->running;
  const auto failures = progress_->failures;
  lock.unlock();
  Stopped stopped;
  for (const ServiceId id : late) stopped.late.push_back(stuck_.contains(id) ? stuck_[id] : router_.label(id));
  for (const ServiceId id : never_asked_) {
    if (!late.contains(id) && services_.exists(id)) stopped.late.push_back(router_.label(id));
  }
  for (const auto& [id, failure] : failures)
    stopped.failures.push_back(stuck_.contains(id) ? failure + ", after it was stuck in a handler" : failure);
  return stopped;
}

/// A service may launch others until it stops. A few rounds see those out, and the end of the node kills the rest.
void Shutdown::stop_unlisted() {
  for (int round = 0; round < 8; ++round) {
    std::vector<Snapshot> services = services_.snapshots();
    std::erase_if(services, [&](const Snapshot& service) { return stuck_.contains(service.id); });
    std::vector<std::vector<ServiceId>> groups = plan(services, Rank::launched);
    std::ranges::move(plan(services, Rank::unique), std::back_inserter(groups));
    if (groups.empty()) return;
    for (const std::vector<ServiceId>& group : groups) stop_together(group);
  }
}

void Shutdown::stop_together(const std::vector<ServiceId>& group) {
  const Nanos began = now();
  std::size_t asked = 0;
  while (now() < deadline_ && (asked < group.size() || !stopping_.empty())) {
    // However slow their calls are, all have been asked when half of the time is gone.
    const double share = 2 * static_cast<double>(now() - began) / static_cast<double>(deadline_ - began);
    const auto on_schedule = static_cast<std::size_t>(share * static_cast<double>(group.size()));
    const std::size_t room = most_calling - std::min(count_calling(), most_calling);
    for (const std::size_t end = std::min(std::max(asked + room, on_schedule), group.size()); asked < end; ++asked)
      ask_to_stop(group[asked]);
    const std::size_t enough = asked < group.size() ? most_calling / 2 : 0;
    progress_->wait_for(enough, std::min(now() + review_interval, deadline_));
    review_stopping();
  }
  never_asked_.insert(group.begin() + static_cast<std::ptrdiff_t>(asked), group.end());
}

void Shutdown::ask_to_stop(ServiceId id) {
  stopping_[id] = {now(), std::min(launcher_.stop_timeout(id), (deadline_ - now()) / 2)};
  {
    const std::lock_guard guard(progress_->mutex);
    progress_->running.insert(id);
  }
  router_.run_on(id, [progress = progress_, id](Service* service) {
    if (service == nullptr) return progress->ended(id, {});
    service->when_ended([progress, id,
                         module = service->durability() != nullptr
                                      ? service->durability()->name()
                                      : service->generation()->module](const Ending& ending) {
      const std::string& label = ending.names.empty() ? module : ending.names.front();
      progress->ended(id, ending.failure.empty() ? "" : fmt::format("{}: {}", label, ending.failure));
    });
    service->stop({});
  });
}

void Shutdown::review_stopping() {
  {
    const std::lock_guard guard(progress_->mutex);
    std::erase_if(stopping_, [&](const auto& entry) { return !progress_->running.contains(entry.first); });
  }
  std::erase_if(stopping_, [&, time = now()](const auto& entry) {
    const auto& [id, stopping] = entry;
    if (time - stopping.since < stopping.patience) return false;
    // One that has ended is still running only while an offloaded job of its own is.
    if (services_.exists(id) && monitor_.time_in_handler(id) < stopping.patience) return false;
    stuck_[id] = router_.label(id);
    // So that the others' calls to it fail at once. Before its stop_timeout it keeps its chance to stop in order.
    if (time - stopping.since >= launcher_.stop_timeout(id)) launcher_.kill(id);
    const std::lock_guard guard(progress_->mutex);
    if (progress_->running.contains(id)) progress_->left_behind.insert(id);
    return true;
  });
}

std::size_t Shutdown::count_calling() const {
  return static_cast<std::size_t>(std::ranges::count_if(stopping_, [&](const auto& entry) {
    const std::optional<Snapshot> service = services_.snapshot(entry.first);
    return service && (service->calls > 0 || service->phase < Phase::draining);
  }));
}

}  // namespace molt::host
