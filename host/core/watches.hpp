#pragma once

#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "core/service/message.hpp"

namespace molt::host {

/// Who is to be told of whose end, on one node. Thread-safe.
class Watches {
 public:
  struct Watcher {
    ServiceId service;
    /// The name that it asked by, if it did.
    std::string name;
  };

  /// Adds nothing unless `alive()`. It is asked under the lock, and a service is dead before it calls ended(), so no
  /// watch is added too late to be told.
  template <class Alive>
  bool add(ServiceId watcher, ServiceId target, std::string_view name, Alive alive) {
    const std::lock_guard guard(mutex_);
    if (!alive()) return false;
    by_target_[{target, watcher}] = name;
    by_watcher_.insert({watcher, target});
    return true;
  }

  void remove(ServiceId watcher, ServiceId target) {
    const std::lock_guard guard(mutex_);
    by_target_.erase({target, watcher});
    by_watcher_.erase({watcher, target});
  }

  /// Forgets the service, in both roles, and returns its watchers.
  std::vector<Watcher> ended(ServiceId service) {
    const std::lock_guard guard(mutex_);
    for (auto own = by_watcher_.lower_bound({service, 0}); own != by_watcher_.end() && own->first == service;) {
      by_target_.erase({own->second, service});
      own = by_watcher_.erase(own);
    }
    std::vector<Watcher> watchers;
    for (auto watch = by_target_.lower_bound({service, 0});
         watch != by_target_.end() && watch->first.first == service;) {
      watchers.push_back({watch->first.second, std::move(watch->second)});
      by_watcher_.erase({watch->first.second, service});
      watch = by_target_.erase(watch);
    }
    return watchers;
  }

 private:
  using Pair = std::pair<ServiceId, ServiceId>;

  std::mutex mutex_;
  std::map<Pair, std::string> by_target_;
  std::set<Pair> by_watcher_;
};

}  // namespace molt::host
