#pragma once

#include <list>
#include <map>

#include "core/context.hpp"
#include "core/held.hpp"
#include "core/timers.hpp"

namespace molt::host {

/// The part of a context that a service does without until it first calls, keeps, holds or sets a timer.
struct Extras {
  Extras(ServiceId owner, Alarms& alarms, const Clock& clock) : timers(owner, alarms, clock) {}

  struct Kept {
    std::uint64_t id = 0;
    Caller caller;
    Context::Duty duty = Context::Duty::none;
  };

  /// A message that waits for room in its target's mailbox.
  struct Parcel {
    Caller sender;
    std::uint64_t type;
    std::string payload;
  };

  /// What only starts, ends, upgrades and back-pressure need.
  struct Rare {
    Held held;
    std::map<ServiceId, std::list<Parcel>> parcels;
    std::list<std::pair<std::size_t, std::function<void()>>> room_waiters;
    std::vector<Caller> start_waiters;
    std::vector<std::function<void(const Ending&)>> end_waiters;
    std::function<void(bool)> quiet_waiter;
    std::uint64_t start_deadline = 0;
    std::uint64_t hold_deadline = 0;
    /// The outcome of the latest suspend, resume or configure.
    Result<> step;
    Ending ending;
    bool stop_asked = false;
    bool aborted = false;
    bool traced = false;
  };

  Rare& rare() {
    if (!rare_part) rare_part = std::make_unique<Rare>();
    return *rare_part;
  }

  Waits waits;
  /// When `alarm` rings for the waits. It may be earlier than any of them needs.
  Nanos alarm_due = INT64_MAX;
  Alarm alarm;
  Slots<Kept> kept;
  Timers timers;
  std::string config;
  std::shared_ptr<const Policy> policy;
  std::unique_ptr<Rare> rare_part;
  bool uses_extensions = false;
  bool watches_remotely = false;
};

}  // namespace molt::host
