#pragma once

#include <molt/abi.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <string>

namespace molt::host {

/// The counters and gauges that services add to the node's metrics. Thread-safe.
class Series {
 public:
  static constexpr std::size_t limit = 10'000;

  struct Metric {
    bool is_counter = false;
    /// By module and service name. The latter is empty for services that have none.
    std::map<std::pair<std::string, std::string>, double> values;
  };
  using Metrics = std::map<std::string, Metric, std::less<>>;

  molt_status record(std::uint32_t kind, std::string_view name, std::string module, std::string service, double value) {
    const bool is_counter = kind == MOLT_METRIC_COUNTER;
    if (!is_valid(name) || (is_counter && !(value >= 0))) return MOLT_REFUSED;
    const std::pair labels(std::move(module), std::move(service));
    const std::lock_guard guard(mutex_);
    auto metric = metrics_.find(name);
    if (metric != metrics_.end() && metric->second.is_counter != is_counter) return MOLT_REFUSED;
    if (metric == metrics_.end() || !metric->second.values.contains(labels)) {
      if (count_ == limit) return MOLT_REFUSED;
      ++count_;
      metric = metrics_.try_emplace(std::string(name), Metric{is_counter, {}}).first;
    }
    double& current = metric->second.values[labels];
    current = is_counter ? current + value : value;
    return MOLT_OK;
  }

  [[nodiscard]] Metrics all() const {
    const std::lock_guard guard(mutex_);
    return metrics_;
  }

 private:
  /// Prometheus's rule, less the node's own prefix.
  static bool is_valid(std::string_view name) {
    const auto is_word = [](unsigned char c) { return c == '_' || (c < 0x80 && std::isalnum(c) != 0); };
    return !name.empty() && name.size() <= 128 && name[0] > '9' && !name.starts_with("molt_") &&
           !name.starts_with("__") && std::ranges::all_of(name, is_word);
  }

  mutable std::mutex mutex_;
  Metrics metrics_;
  std::size_t count_ = 0;
};

}  // namespace molt::host
