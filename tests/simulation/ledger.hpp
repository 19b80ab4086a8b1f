#pragma once

#include <set>

#include "pawn.hpp"

namespace molt::test {

/// Follows what the pawns report, and notes the first promise that is broken.
class Ledger {
 public:
  struct Account {
    std::uint64_t steps = 0;
    /// It has been killed or told to exit.
    bool doomed = false;
    std::set<std::uint64_t> calls;
    std::set<std::uint64_t> timers;
    /// The notes that are on their way to it, by sender and sequence.
    std::set<std::pair<Address, std::uint64_t>> notes;
    std::map<Address, std::uint64_t> latest_from;
  };

  void require(bool condition, std::string_view promise, Address service = {}) {
    if (!condition && broken.empty()) broken = service ? fmt::format("{} ({})", promise, service.text()) : promise;
  }

  void record(const pawn::Event& event) {
    using pawn::Did;
    Account& own = accounts[event.service];
    const auto check = [&](bool condition, std::string_view promise) { require(condition, promise, event.service); };
    check(event.step == ++own.steps, "no state is lost or repeated");
    switch (event.did) {
      case Did::start:
      case Did::stay: return;
      case Did::move: ++moves; return;
      case Did::stop: return check(own.notes.empty() && own.calls.empty(), "stop() comes after all queued work");
      case Did::kill: accounts[event.peer].doomed = true; return;
      case Did::send: accounts[event.peer].notes.emplace(event.service, event.number); return;
      case Did::receive:
        own.notes.erase({event.peer, event.number});
        return check(std::exchange(own.latest_from[event.peer], event.number) < event.number,
                     "order holds for each sender and receiver");
      case Did::call: own.calls.insert(event.number); return;
      case Did::time_out: ++timeouts; [[fallthrough]];
      case Did::end_call: ++calls_ended; return check(own.calls.erase(event.number) == 1, "a call ends only once");
      case Did::set_timer: own.timers.insert(event.number); return;
      case Did::end_timer: return check(own.timers.erase(event.number) == 1, "a timer fires only once");
      case Did::see_mistake: return check(false, "an answer is its own call's, and a timer keeps its time");
      case Did::see_ghost: return check(false, "a failed upgrade leaves no trace");
    }
  }

  /// For a pawn that is alive when all has come to rest.
  void settle(Address service) {
    const Account& own = accounts[service];
    require(own.calls.empty(), "every call ends", service);
    require(own.timers.empty(), "every timer fires", service);
    require(own.notes.empty(), "every accepted send arrives", service);
  }

  std::map<Address, Account> accounts;
  std::uint64_t moves = 0;
  std::uint64_t timeouts = 0;
  std::uint64_t calls_ended = 0;
  /// Empty while all is well.
  std::string broken;
};

}  // namespace molt::test
