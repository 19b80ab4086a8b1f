// One map's game, with no sockets, clock or storage in it. It is all in the map's state, so an upgrade keeps it.
#pragma once

#include <map>

#include "api.hpp"

namespace arena {

struct Vec {
  float x = 0;
  float y = 0;
};
MOLT_STRUCT(Vec, x, y)

struct Player {
  std::string name;
  std::int64_t score = 0;
  /// Played by the map, so that a first visitor has company.
  bool drone = false;
  Vec at;
  Vec velocity;
  /// At most 1 long.
  Vec steering;
  /// The last way that it was steered.
  Vec heading{1, 0};
  /// Ticks left of each.
  int dashing = 0;
  int recharging = 0;
  int stunned = 0;
};
MOLT_STRUCT(Player, name, score, drone, at, velocity, steering, heading, dashing, recharging, stunned)

struct World {
  std::map<PlayerId, Player> players;
  std::vector<Vec> orbs;
  PlayerId last_id = 0;
  std::uint32_t random = 1;
  std::uint64_t ticks = 0;
};
MOLT_STRUCT(World, players, orbs, last_id, random, ticks)

PlayerId spawn(World& world, Player player);
void steer(Player& player, Vec direction);
void dash(Player& player);
/// Applies the rules for one tick.
void step(World& world);

/// What clients are told of it.
Rules rules_of(std::uint32_t build);
Joined roster_of(const World& world);
Tick tick_of(const World& world);

}  // namespace arena
