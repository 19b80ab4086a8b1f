#pragma once

#include <functional>
#include <memory>
#include <molt/address.hpp>
#include <optional>
#include <unordered_set>

#include "core/service/message.hpp"

namespace molt::host {

using AddressSet = std::unordered_set<Address>;

/// Which requests, timers and events a service sets aside, so that its suspended handlers can finish. By default, all.
struct HoldRule {
  /// Calls from these services pass, if it is not null.
  std::shared_ptr<const AddressSet> callers;
  /// Everything but calls passes.
  bool calls_only = false;

  [[nodiscard]] bool lets_through(const Envelope& message) const {
    if (message.kind == Kind::call) return callers && callers->contains(Address(message.from));
    return calls_only && message.kind != Kind::drain;
  }
};

/// What a service has while an upgrade waits for it, or for one that it calls, to have nothing suspended.
struct Quiescing {
  /// Given true at the first moment when nothing is suspended, or false if the service ends before that.
  std::function<void(bool)> when_quiet;

  std::optional<HoldRule> hold;
  /// The wait that ends the hold.
  std::uint64_t hold_deadline = 0;
  /// Some messages that are already held may pass the rule.
  bool recheck_held = false;

  /// Who has answered the service's calls, and whose requests have got past its hold, since the upgrade last asked.
  AddressSet repliers;
  AddressSet let_through;
};

}  // namespace molt::host
