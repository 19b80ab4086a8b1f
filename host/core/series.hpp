#pragma once

#include <list>
#include <map>
#include <mutex>
#include <set>
#include <vector>

#include "core/service/message.hpp"

namespace molt::host {

/// The counters and gauges that services add to the node's metrics. Thread-safe.
///
/// A named service's series ends with it. Services without a name share their module's, which outlives them, so that a
/// counter can add up many short lives; it goes when its room is needed.
class Series {
 public:
  static constexpr std::size_t limit = 10'000;

  struct Key {
    std::string name;
    std::string module;
    /// Empty for services that have no name.
    std::string service;

    friend auto operator<=>(const Key&, const Key&) = default;
  };
  struct Sample {
    Key key;
    bool is_counter = false;
    double value = 0;
  };

  molt_status record(std::uint32_t kind, Key key, ServiceId writer, double value);
  /// For a service that has recorded anything.
  void writer_ended(ServiceId writer);
  [[nodiscard]] std::vector<Sample> all() const;

 private:
  struct Entry {
    bool is_counter = false;
    double value = 0;
    std::size_t writers = 0;
    /// Its place in `unused_`, while it has no writer.
    std::list<const Key*>::iterator place;
  };

  [[nodiscard]] bool has_other_kind(const std::string& name, bool is_counter) const;

  mutable std::mutex mutex_;
  std::map<Key, Entry> entries_;
  std::map<ServiceId, std::set<const Key*>> written_by_;
  /// The longest unused first.
  std::list<const Key*> unused_;
};

}  // namespace molt::host
