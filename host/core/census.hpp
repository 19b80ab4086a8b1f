#pragma once

#include <map>
#include <unordered_set>

#include "core/service_table.hpp"

namespace molt::host {

struct Tally {
  std::uint64_t messages = 0;
  std::uint64_t refused = 0;
  std::uint64_t errors = 0;
  Nanos busy = 0;
};

/// What each module's services have done so far, those that have ended included. Thread-safe.
class Census {
 public:
  struct Counts {
    std::vector<Snapshot> services;
    std::map<std::string, Tally> by_module;
  };

  explicit Census(const ServiceTable& services) noexcept : services_(services) {}

  /// Services go on ending meanwhile, and each is counted once: one that ends is noted, and its snapshot dropped.
  [[nodiscard]] Counts take() const {
    std::unique_lock lock(mutex_);
    const auto noted = ended_during_takes_.emplace(ended_during_takes_.end());
    lock.unlock();
    Counts counts{services_.snapshots(), {}};
    lock.lock();
    counts.by_module = retired_;
    const std::vector<ServiceId> ids = std::move(*noted);
    ended_during_takes_.erase(noted);
    lock.unlock();

    const std::unordered_set<ServiceId> ended(ids.begin(), ids.end());
    std::erase_if(counts.services, [&](const Snapshot& service) { return ended.contains(service.id); });
    for (const Snapshot& service : counts.services) add(counts.by_module, service);
    return counts;
  }

  /// Has `close` take a service out of the table, and keeps its counts.
  template <class Close>
  void retire(const Service& service, Close close) {
    const std::lock_guard guard(mutex_);
    close();
    add(retired_, service.snapshot());
    for (std::vector<ServiceId>& ended : ended_during_takes_) ended.push_back(service.id());
  }

 private:
  static void add(std::map<std::string, Tally>& tallies, const Snapshot& service) {
    Tally& tally = tallies[service.generation->module];
    tally = {tally.messages + service.messages, tally.refused + service.refused, tally.errors + service.errors,
             tally.busy + service.busy};
  }

  const ServiceTable& services_;
  mutable std::mutex mutex_;
  std::map<std::string, Tally> retired_;
  mutable std::list<std::vector<ServiceId>> ended_during_takes_;
};

}  // namespace molt::host
