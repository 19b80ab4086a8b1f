// The waits for keys, in either kind of datacenter. A wait is a kept reply and a timer, not a coroutine, so it neither
// holds up an upgrade nor is lost in one.
#pragma once

#include <map>
#include <molt/molt.hpp>

namespace molt::datacenter {

struct Waiter {
  Reply<Value> reply;
  TimerId timer{};
};
MOLT_STRUCT(Waiter, reply, timer)

/// By key, and then by ticket.
using Waiters = std::map<std::string, std::map<std::uint64_t, Waiter>>;

struct WaitExpired {
  std::string key;
  std::uint64_t ticket = 0;
};
MOLT_MESSAGE(WaitExpired, key, ticket)

inline std::size_t count_waiters(const Waiters& waiters) {
  std::size_t count = 0;
  for (const auto& [key, of_key] : waiters) count += of_key.size();
  return count;
}

/// Ends the waits for a key that has been set, and returns their number.
inline std::size_t answer_waiters(Service& service, Waiters& waiters, const std::string& key, const Value& value) {
  auto woken = waiters.extract(key);
  if (!woken) return 0;
  for (auto& [ticket, waiter] : woken.mapped()) {
    service.cancel(waiter.timer);
    waiter.reply.send(value);
  }
  return woken.mapped().size();
}

/// Fails that wait. False if it has ended already.
inline bool expire_waiter(Waiters& waiters, const WaitExpired& expired) {
  const auto of_key = waiters.find(expired.key);
  if (of_key == waiters.end()) return false;
  auto late = of_key->second.extract(expired.ticket);
  if (late) late.mapped().reply.fail("timeout", fmt::format("'{}' was not set in time", expired.key));
  if (of_key->second.empty()) waiters.erase(of_key);
  return !late.empty();
}

}  // namespace molt::datacenter
