// What the arena's services say to each other. An account is known by the key of its entity.
#pragma once

#include <molt/net.hpp>

namespace arena {

struct MapConfig {
  /// Counted from 1 by the login.
  std::uint32_t number = 1;
  std::uint32_t drones = 0;
  /// Who launched it, and is told who has left.
  molt::Address login;
  std::chrono::milliseconds save_every{1000};
};
MOLT_STRUCT(MapConfig, number, drones, login, save_every)

struct Client {
  molt::ConnectionId connection{};
  /// It has not asked for molt.1.
  bool speaks_text = false;
};
MOLT_STRUCT(Client, connection, speaks_text)

/// To a map, just before it is handed the connection.
struct Join {
  Client client;
  std::string account;
  std::string name;
};
MOLT_MESSAGE(Join, client, account, name)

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

// The entities of arena_account

inline std::string account_named(std::string_view key) { return molt::entity("account", key); }

struct Account {
  std::string name;
  /// Of the password. Empty if nobody has the account.
  std::string hash;
  std::int64_t points = 0;
  /// Its key in the store, if it was a plain record there.
  std::string origin = {};
};
MOLT_STRUCT(Account, name, hash, points, origin)

struct GetAccount {
  using Reply = Account;
};
MOLT_MESSAGE(GetAccount)

/// Makes the account, unless somebody has it. Either way, the reply is what it now is.
struct Register {
  Account account;
  using Reply = Account;
};
MOLT_MESSAGE(Register, account)

struct SetScore {
  std::int64_t points = 0;
};
MOLT_MESSAGE(SetScore, points)

}  // namespace arena
