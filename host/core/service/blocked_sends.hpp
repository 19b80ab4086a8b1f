#pragma once

#include <list>
#include <map>
#include <optional>

#include "core/service/message.hpp"

namespace molt::host {

/// One service's messages that wait for room in their targets' mailboxes, in order for each target.
class BlockedSends {
 public:
  struct Send {
    Caller sender;
    std::uint64_t type = 0;
    std::string payload;
    /// If a NameResolver has it: the name, whose next service gets the message should this one end.
    std::string name;
  };

  /// Returns true if nothing was waiting for this target, and so the caller must flush(). Sends that are no longer
  /// `wanted` are dropped from the front, so that they do not pile up behind a target that never drains.
  template <class Wanted>
  bool add(ServiceId target, Send send, Wanted wanted) {
    const auto [entry, added] = by_target_.try_emplace(target);
    std::list<Send>& sends = entry->second;
    while (!sends.empty() && !wanted(sends.front())) sends.pop_front();
    sends.push_back(std::move(send));
    return added;
  }

  [[nodiscard]] bool has_any_for(ServiceId target) const { return by_target_.contains(target); }

  /// Passes the target's sends to `try_send` until that returns false, and then returns the room that is needed.
  template <class TrySend>
  std::optional<std::size_t> flush(ServiceId target, TrySend try_send) {
    for (std::list<Send>& sends = by_target_[target]; !sends.empty(); sends.pop_front()) {
      if (!try_send(sends.front())) return sends.front().payload.size();
    }
    by_target_.erase(target);
    return std::nullopt;
  }

 private:
  std::map<ServiceId, std::list<Send>> by_target_;
};

}  // namespace molt::host
