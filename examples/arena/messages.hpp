// What the arena's services say to each other. An account is known by its player's name in lower case.
#pragma once

#include <molt/net_messages.hpp>

namespace arena {

struct MapConfig {
  /// Counted from 1 by the login.
  std::uint32_t number = 1;
  std::uint32_t drones = 0;
  /// Who launched it, and is told who has left.
  molt::Address login;
  std::chrono::milliseconds save_every{30'000};
};
MOLT_STRUCT(MapConfig, number, drones, login, save_every)

/// To a map, just before it is handed the connection.
struct Join {
  molt::ConnectionId connection{};
  std::string account;
  std::string name;
};
MOLT_MESSAGE(Join, connection, account, name)

/// To the login, once a player has left and their score is on disk. It settles `joins` of the login's Joins.
struct Left {
  std::string account;
  std::uint32_t joins = 0;
};
MOLT_MESSAGE(Left, account, joins)

struct MapReport {
  std::uint64_t players = 0;
  /// How many ticks began how late, by microseconds rounded up to 100.
  std::map<std::int64_t, std::uint64_t> lateness;
};
MOLT_STRUCT(MapReport, players, lateness)

struct Report {
  /// Start counting ticks anew.
  bool reset = false;
  using Reply = MapReport;
};
MOLT_MESSAGE(Report, reset)

/// What the store holds under "score/ACCOUNT".
struct Score {
  std::int64_t points = 0;
};
MOLT_STRUCT(Score, points)

}  // namespace arena
