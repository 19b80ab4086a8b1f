// What the simulation and its pawns say to each other.
#pragma once

#include <molt/molt.hpp>

namespace pawn {

using std::chrono::milliseconds;

/// Pawns are named "0", "1" and so on.
inline constexpr std::uint64_t count = 6;
/// A resume() that is about to fail takes this name, and launches a pawn under the other.
inline constexpr const char* ghost_name = "ghost";
inline constexpr const char* ghost_child = "ghost-child";

struct Config {
  std::string name;
  std::uint64_t seed = 0;
  milliseconds start_takes{0};
  bool start_throws = false;
  bool stop_throws = false;
};
MOLT_STRUCT(Config, name, seed, start_takes, start_throws, stop_throws)

enum class Did : std::uint8_t {
  start,
  move,
  stay,  ///< the old instance has resumed
  stop,
  kill,         ///< `peer` is its victim
  send,         ///< a Note with this `number` was accepted for `peer`
  receive,      ///< a request or an answer with this `number` has come from `peer`
  call,         ///< `number` is the call's token
  end_call,     ///< likewise
  time_out,     ///< likewise
  set_timer,    ///< `number` is the timer's serial
  end_timer,    ///< it has fired, or is cancelled
  see_mistake,  ///< an answer to another call, or a timer that is early
  see_ghost,    ///< something that a failed resume() did
};
MOLT_ENUM(Did, start, move, stay, stop, kill, send, receive, call, end_call, time_out, set_timer, end_timer,
          see_mistake, see_ghost)

/// A pawn tells the service "ledger" of all that it does.
struct Event {
  molt::Address service;
  /// Counted in its state, so a lost or repeated change shows as a jump.
  std::uint64_t step = 0;
  Did did = Did::start;
  std::uint64_t number = 0;
  molt::Address peer;
};
MOLT_MESSAGE(Event, service, step, did, number, peer)

/// Every message between two pawns has a `sequence`, counted for each sender and receiver.
struct Answer {
  std::uint64_t sequence = 0;
  std::uint64_t token = 0;
};
MOLT_STRUCT(Answer, sequence, token)

/// Keeps the reply, in `state` or in `transient`, until a timer releases it.
struct Keep {
  std::uint64_t sequence = 0;
  std::uint64_t token = 0;
  bool in_transient = false;
  milliseconds time{0};
  using Reply = Answer;
};
MOLT_MESSAGE(Keep, sequence, token, in_transient, time)

enum class Hook : std::uint8_t { none, suspend, migrate, resume };
MOLT_ENUM(Hook, none, suspend, migrate, resume)

/// From now on that hook throws.
struct Break {
  Hook hook = Hook::none;
};
MOLT_MESSAGE(Break, hook)

/// It begins nothing more and releases what it keeps, and may then exit.
struct Calm {
  bool exit = false;
};
MOLT_MESSAGE(Calm, exit)

}  // namespace pawn
