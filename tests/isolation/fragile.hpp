// The messages of the module that crashes to order, and of the one that loads it.
#pragma once

#include <molt/molt.hpp>

namespace fragile {

enum class How : std::uint8_t {
  none,
  segfault,
  abort,
  exit,
  quiet_exit,
  overflow,
  kill,
  hang,
  chatter,
  bad_state,
  scribble
};
MOLT_ENUM(How, none, segfault, abort, exit, quiet_exit, overflow, kill, hang, chatter, bad_state, scribble)

enum class Where : std::uint8_t { at_once, after_change, after_effects, after_sleep, in_job, in_thread };
MOLT_ENUM(Where, at_once, after_change, after_effects, after_sleep, in_job, in_thread)

struct Config {
  /// Is sent a Seen for each Add.
  std::string witness;
  /// "start", "resume", "suspend" or "stop"; or "release", for a later build that has resumed.
  std::string crashes_in;
  How how = How::segfault;
  /// A port, whose lines are counted like an Add. The line "crash" does that.
  std::string listen;
  /// A file. While it exists, the release of a state that holds a reply removes it, and is killed.
  std::string fuse;
};
MOLT_STRUCT(Config, witness, crashes_in, how, listen, fuse)

/// Adds one, and answers with the count.
struct Add {
  std::uint64_t serial = 0;
  How crash = How::none;
  Where where = Where::after_effects;
  /// If it is given, only that build crashes.
  std::string build;
  using Reply = std::uint64_t;
};
MOLT_MESSAGE(Add, serial, crash, where, build)

struct Seen {
  std::uint64_t serial = 0;
};
MOLT_MESSAGE(Seen, serial)

struct Status {
  std::uint64_t count = 0;
  std::string build;
  std::int32_t pid = 0;
  std::uint32_t resumes = 0;
};
MOLT_STRUCT(Status, count, build, pid, resumes)

struct Get {
  using Reply = Status;
};
MOLT_MESSAGE(Get)

/// Answers with how often this process has saved a state.
struct CountSaves {
  using Reply = std::uint64_t;
};
MOLT_MESSAGE(CountSaves)

/// Makes the state one that cannot be saved.
struct Spoil {};
MOLT_MESSAGE(Spoil)

/// Takes a name, sets a timer of this period for an Add, and then perhaps crashes.
struct Settle {
  std::string name;
  std::chrono::milliseconds period{};
  Add tick;
  How crash = How::none;
};
MOLT_MESSAGE(Settle, name, period, tick, crash)

/// Is answered by the next Release. It is kept in `state`, or else in `transient`.
struct Keep {
  bool in_state = true;
};
MOLT_MESSAGE(Keep, in_state)

/// Tells the witness, with a send_when_ready that it does not await.
struct Mention {};
MOLT_MESSAGE(Mention)

struct Release {};
MOLT_MESSAGE(Release)

struct Nap {
  std::chrono::milliseconds time{};
};
MOLT_MESSAGE(Nap, time)

/// Only the later builds have it: it uses what they add.
struct Adorn {};
MOLT_MESSAGE(Adorn)

/// To the hammer: calls that service, and notes the outcome.
struct Try {
  std::string target;
  molt::Value message;
  std::string name = "Add";
};
MOLT_MESSAGE(Try, target, message, name)

/// To the hammer: that many clients call Add without end. One call in `odds` asks for a crash.
struct Begin {
  std::string target;
  std::uint32_t clients = 0;
  std::uint32_t odds = 0;
  std::uint32_t seed = 1;
};
MOLT_MESSAGE(Begin, target, clients, odds, seed)

struct Tally {
  std::uint64_t acknowledged = 0;
  std::uint64_t crashed = 0;
  /// Effects, and those of them that came twice, or from a call that then failed.
  std::uint64_t seen = 0;
  std::uint64_t wrongly_seen = 0;
  std::vector<std::string> outcomes;
};
MOLT_STRUCT(Tally, acknowledged, crashed, seen, wrongly_seen, outcomes)

/// To the hammer: lets its clients finish.
struct Finish {
  using Reply = Tally;
};
MOLT_MESSAGE(Finish)

}  // namespace fragile
