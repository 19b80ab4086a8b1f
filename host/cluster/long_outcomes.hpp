#pragma once

#include <map>
#include <mutex>

#include "cluster/wire.hpp"

namespace molt::host::cluster {

/// Outcomes of commands that are too long for one message, while the node that asked fetches them in pages.
/// Thread-safe.
class LongOutcomes {
 public:
  /// Returns its id.
  std::uint64_t keep(std::string text) {
    const std::lock_guard guard(mutex_);
    // An asker that has gone never fetches its last page.
    std::erase_if(kept_, [now = steady_now()](const auto& each) { return now - each.second.used > longest_unused; });
    if (kept_.size() == most) kept_.erase(kept_.begin());
    kept_[++last_id_] = {std::move(text), steady_now()};
    return last_id_;
  }

  /// The outcome is forgotten with its last page.
  std::string page(std::uint64_t id, std::size_t offset, std::size_t size) {
    const std::lock_guard guard(mutex_);
    const auto found = kept_.find(id);
    if (found == kept_.end() || offset >= found->second.text.size())
      throw detail::make_error(MOLT_REFUSED, "the command has run, but its node no longer has the outcome");
    std::string bytes = found->second.text.substr(offset, size);
    found->second.used = steady_now();
    if (offset + bytes.size() == found->second.text.size()) kept_.erase(found);
    return bytes;
  }

 private:
  static constexpr std::size_t most = 64;
  static constexpr Nanos longest_unused = nanos(std::chrono::seconds(30));

  struct Kept {
    std::string text;
    Nanos used = 0;
  };

  std::mutex mutex_;
  std::map<std::uint64_t, Kept> kept_;
  std::uint64_t last_id_ = 0;
};

}  // namespace molt::host::cluster
