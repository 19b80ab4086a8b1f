#include "core/series.hpp"

#include <algorithm>

namespace molt::host {
namespace {

/// Prometheus's rule, less the node's own prefix.
bool is_metric_name(std::string_view name) {
  const auto is_word = [](unsigned char c) { return c == '_' || (c < 0x80 && std::isalnum(c) != 0); };
  return !name.empty() && name.size() <= 128 && name[0] > '9' && !name.starts_with("molt_") &&
         !name.starts_with("__") && std::ranges::all_of(name, is_word);
}

}  // namespace

bool Series::has_other_kind(const std::string& name, bool is_counter) const {
  const auto first = entries_.lower_bound({name, {}, {}});
  return first != entries_.end() && first->first.name == name && first->second.is_counter != is_counter;
}

molt_status Series::record(std::uint32_t kind, Key key, ServiceId writer, double value) {
  const bool is_counter = kind == MOLT_METRIC_COUNTER;
  if (!is_metric_name(key.name) || (is_counter && !(value >= 0))) return MOLT_REFUSED;
  const std::lock_guard guard(mutex_);
  auto found = entries_.find(key);
  if (found == entries_.end()) {
    if (has_other_kind(key.name, is_counter) || (entries_.size() == limit && unused_.empty())) return MOLT_REFUSED;
    if (entries_.size() == limit) {
      entries_.erase(entries_.find(*unused_.front()));
      unused_.pop_front();
    }
    found = entries_.emplace(std::move(key), Entry{.is_counter = is_counter}).first;
  } else if (found->second.is_counter != is_counter) {
    return MOLT_REFUSED;
  } else if (found->second.writers == 0) {
    unused_.erase(found->second.place);
  }
  Entry& entry = found->second;
  if (written_by_[writer].insert(&found->first).second) ++entry.writers;
  entry.value = is_counter ? entry.value + value : value;
  return MOLT_OK;
}

void Series::writer_ended(ServiceId writer) {
  const std::lock_guard guard(mutex_);
  const auto written = written_by_.extract(writer);
  if (!written) return;
  for (const Key* key : written.mapped()) {
    const auto found = entries_.find(*key);
    if (--found->second.writers > 0) continue;
    if (key->service.empty()) {
      found->second.place = unused_.insert(unused_.end(), key);
    } else {
      entries_.erase(found);
    }
  }
}

// A few at a time, since workers wait for the mutex.
std::vector<Series::Sample> Series::all() const {
  constexpr std::size_t at_a_time = 128;
  std::vector<Sample> samples;
  for (;;) {
    const std::lock_guard guard(mutex_);
    auto next = samples.empty() ? entries_.begin() : entries_.upper_bound(samples.back().key);
    for (std::size_t i = 0; i < at_a_time; ++i, ++next) {
      if (next == entries_.end()) return samples;
      samples.push_back({next->first, next->second.is_counter, next->second.value});
    }
  }
}

}  // namespace molt::host
