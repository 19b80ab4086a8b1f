#pragma once

#include <map>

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

  [[nodiscard]] Counts take() const {
    const std::lock_guard guard(mutex_);
    Counts counts{services_.snapshots(), retired_};
    for (const Snapshot& service : counts.services) add(counts.by_module, service);
    return counts;
  }

  /// Has `close` take a service out of the table, and keeps its counts. The mutex makes take() count it exactly once.
  template <class Close>
  void retire(const Service& service, Close close) {
    const std::lock_guard guard(mutex_);
    close();
    add(retired_, service.snapshot());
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
};

}  // namespace molt::host
