#pragma once

#include <cstdint>
#include <utility>

namespace molt::host::net {

/// Decides, once in each ping interval, whether a WebSocket's peer is still there. One silent interval earns a ping,
/// and a second ends it, unless the silence may be this side's doing.
class Liveness {
 public:
  /// Bytes so far.
  struct Traffic {
    std::uint64_t read = 0;
    std::uint64_t written = 0;
  };
  enum class Verdict : std::uint8_t { alive, ping, dead };

  /// `unacknowledged` is how much of what was written the kernel still holds.
  Verdict check(Traffic traffic, std::uint64_t unacknowledged, bool is_reading) {
    const bool was_heard = std::exchange(read_, traffic.read) != traffic.read;
    // On a slow link, a ping waits behind a backlog. A peer that is working through that is not dead.
    const auto taken = static_cast<std::int64_t>(traffic.written - unacknowledged);
    const bool has_taken_more = std::exchange(taken_, taken) < taken;
    const bool is_catching_up = std::exchange(had_backlog_, unacknowledged >= backlog) && has_taken_more;
    if (was_pinged_ && !was_heard && is_reading && !is_catching_up) return Verdict::dead;
    // A side that has stopped reading answers no pings, so its own are what tells the peer that it lives.
    was_pinged_ = !was_heard && is_reading;
    return was_heard ? Verdict::alive : Verdict::ping;
  }

 private:
  static constexpr std::uint64_t backlog = 16'384;

  std::uint64_t read_ = 0;
  std::int64_t taken_ = 0;
  bool had_backlog_ = false;
  bool was_pinged_ = false;
};

}  // namespace molt::host::net
