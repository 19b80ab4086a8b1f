// The messages of the entity that the tests use.
#pragma once

#include <map>
#include <molt/value.hpp>

namespace vault {

using Time = std::chrono::system_clock::time_point;

/// Then tells the service "witness", if there is one. The reply is the gold.
struct Add {
  std::int64_t gold = 1;
  using Reply = std::int64_t;
};
MOLT_MESSAGE(Add, gold)

struct Seen {
  std::string key;
  std::uint64_t changes = 0;
};
MOLT_MESSAGE(Seen, key, changes)

/// Posts a Credit: at once, or at `due`. The reply is how many it has posted to that key.
struct Pay {
  std::string to;
  std::int64_t gold = 1;
  std::optional<Time> due;
  /// For how long the receiver's handler is suspended.
  std::chrono::milliseconds delay{};
  using Reply = std::uint64_t;
};
MOLT_MESSAGE(Pay, to, gold, due, delay)

struct Credit {
  std::int64_t gold = 0;
  std::string from;
  /// Counts the sender's untimed, undelayed posts to this key; otherwise 0.
  std::uint64_t serial = 0;
  std::optional<Time> due;
  std::chrono::milliseconds delay{};
};
MOLT_MESSAGE(Credit, gold, from, serial, due, delay)

/// Cancels the last Alarm, and posts itself one for `due`, if that is given.
struct SetAlarm {
  std::optional<Time> due;
};
MOLT_MESSAGE(SetAlarm, due)

struct Alarm {
  std::uint64_t number = 0;
};
MOLT_MESSAGE(Alarm, number)

/// vault.cpp has the verbs.
struct Do {
  std::string verb;
  std::string text;
  std::int64_t number = 0;
  using Reply = std::string;
};
MOLT_MESSAGE(Do, verb, text, number)

/// Answered by the verb "answer".
struct Wait {};
MOLT_MESSAGE(Wait)

/// Forwarded as an Add, or with no `to` kept where an upgrade drops it.
struct Relay {
  std::string to;
  using Reply = std::int64_t;
};
MOLT_MESSAGE(Relay, to)

struct Books {
  std::int64_t gold = 0;
  std::uint64_t changes = 0;
  /// By the other key.
  std::map<std::string, std::uint64_t> paid;
  std::map<std::string, std::uint64_t> credited;
  /// Posts that came out of order, early, twice or after their cancel.
  std::uint64_t mistakes = 0;
  std::uint64_t alarms_set = 0;
  std::uint64_t alarms_rung = 0;
  bool awaits_alarm = false;
  bool refuses_credit = false;
  std::vector<std::string> notes;
};
MOLT_STRUCT(Books, gold, changes, paid, credited, mistakes, alarms_set, alarms_rung, awaits_alarm, refuses_credit,
            notes)

struct Read {
  using Reply = Books;
};
MOLT_MESSAGE(Read)

/// The message of the example in C.
struct Bump {};
MOLT_MESSAGE(Bump)

struct Config {
  /// start() adds it to the gold.
  std::int64_t bonus = 0;
  /// For how long stop() is suspended, before it adds a note.
  std::chrono::milliseconds stop_delay{};
  bool fails_to_start = false;
};
MOLT_STRUCT(Config, bonus, stop_delay, fails_to_start)

}  // namespace vault
