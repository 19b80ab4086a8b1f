#pragma once

#include "base/clock.hpp"
#include "core/service/message.hpp"

namespace molt::host {

/// What a node allows one service. The defaults here are the node's defaults.
struct Policy {
  std::uint64_t mailbox_messages = 262'144;
  std::uint64_t mailbox_bytes = std::uint64_t{64} << 20U;
  std::uint32_t max_in_flight = 10'000;
  /// Whether a handler's exception ends the service, and not only the call.
  bool exceptions_are_fatal = false;
  Nanos start_timeout = nanos(std::chrono::seconds(10));
  Nanos stop_timeout = nanos(std::chrono::seconds(10));

  [[nodiscard]] bool fits_mailbox(Backlog backlog) const noexcept {
    return backlog.messages <= mailbox_messages && backlog.bytes <= mailbox_bytes;
  }
};

}  // namespace molt::host
