// The rules of the game. Change one, rebuild, and `upgrade arena_map`: those who are playing play on under it.
// Distances are in arena units, and times in ticks.
#ifndef ARENA_RULES  // a guard, so that the tests can build a map with an edited copy of this file
#define ARENA_RULES

#include <chrono>

namespace arena::rules {

constexpr float magnet_range = 0;  // orbs this near a player fly to them
constexpr float magnet_speed = 16;

constexpr float speed = 13;
constexpr float grip = 0.22F;  // the share of a turn that is made in one tick
constexpr float player_radius = 22;
constexpr float orb_radius = 9;
constexpr std::size_t orbs = 48;
constexpr int orb_points = 1;
constexpr int gold_points = 5;
constexpr std::size_t gold_every = 8;

constexpr float dash_speed = 38;
constexpr int dash_ticks = 6;
constexpr int dash_recharge = 40;
constexpr int stun_ticks = 25;
constexpr int hit_points = 3;

constexpr float width = 1600;
constexpr float height = 900;
constexpr std::chrono::milliseconds tick{50};

}  // namespace arena::rules

#endif
