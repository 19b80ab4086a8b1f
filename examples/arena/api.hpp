// What the page and the server say to each other. `molt types` turns this into the page's types.
#pragma once

#include <molt/value.hpp>

namespace arena {

using PlayerId = std::uint32_t;

// Requests

/// First, and once. A new name makes an account.
struct LogIn {
  std::string name;
  std::string password;
};
MOLT_MESSAGE(LogIn, name, password)

/// A direction, with each part from -100 to 100.
struct Steer {
  std::int8_t x = 0;
  std::int8_t y = 0;
};
MOLT_MESSAGE(Steer, x, y)

struct Dash {};
MOLT_MESSAGE(Dash)

// Pushes. Their `type` is for text frames.

struct Welcome {
  static constexpr std::string_view type = "welcome";
  PlayerId you = 0;
  std::uint32_t map = 0;
};
MOLT_MESSAGE(Welcome, you, map)

/// The constants that a client draws with. It gets them on joining, and whenever its map has resumed.
struct Rules {
  static constexpr std::string_view type = "rules";
  /// Of the map's code. It rises with an upgrade, and falls with a rollback.
  std::uint32_t build = 0;
  float width = 0;
  float height = 0;
  /// In milliseconds.
  std::int32_t tick = 0;
  float radius = 0;
  float orbRadius = 0;
  std::uint32_t goldEvery = 0;
  std::int32_t recharge = 0;
  float magnet = 0;
  float speed = 0;
  std::int32_t orb = 0;
  std::int32_t gold = 0;
  std::int32_t hit = 0;
};
MOLT_MESSAGE(Rules, build, width, height, tick, radius, orbRadius, goldEvery, recharge, magnet, speed, orb, gold, hit)

struct Joined {
  static constexpr std::string_view type = "joined";
  /// Each one's id, name, and whether it is a drone.
  std::vector<std::tuple<PlayerId, std::string, bool>> players;
};
MOLT_MESSAGE(Joined, players)

/// Its rows are tuples, since the names of fields would be most of its bytes.
struct Tick {
  static constexpr std::string_view type = "tick";
  std::uint64_t n = 0;
  /// Each one's id, x, y, score, and ticks left of dashing, recharging and being stunned.
  std::vector<std::tuple<PlayerId, int, int, std::int64_t, int, int, int>> players;
  std::vector<std::pair<int, int>> orbs;
};
MOLT_MESSAGE(Tick, n, players, orbs)

/// The last before the server closes the connection.
struct Bye {
  static constexpr std::string_view type = "bye";
  std::string why;
};
MOLT_MESSAGE(Bye, why)

}  // namespace arena
