#pragma once

#include <vector>

#include "base/symbols.hpp"
#include "core/service/isolation.hpp"
#include "core/service/message.hpp"

namespace molt::host {

/// What a child has been asked to do.
struct Activity {
  ServiceId service = 0;
  /// The type of the message that it is for, or 0.
  std::uint64_t message = 0;
  /// For people: "start()", or "an offloaded job". Null for the message's own handler.
  const char* step = nullptr;
  /// Not so for a job or a signal.
  bool is_turn = true;
  /// It is the dispatch of a message that is not a timer's.
  bool is_request = false;
};

/// How a child has ended.
struct Death {
  /// For people: "SIGSEGV at address 0x0".
  std::string cause;
  /// Not if the node has ended it for reasons of its own.
  bool is_crash = true;
  std::optional<Activity> culprit;
  /// Whose code was running.
  std::vector<ServiceId> running;
  /// The paths are the child's.
  std::vector<Frame> stack;

  [[nodiscard]] Loss::Blame blame_of(ServiceId service) const {
    if (culprit && culprit->service == service) return culprit->is_turn ? Loss::Blame::turn : Loss::Blame::job;
    const bool may_have = is_crash && !culprit && std::ranges::count(running, service) != 0;
    return may_have ? Loss::Blame::unknown : Loss::Blame::other;
  }
};

}  // namespace molt::host
