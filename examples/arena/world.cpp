#include "world.hpp"

#include <cmath>
#include <random>

#include "rules.hpp"

namespace arena {
namespace {

Vec operator+(Vec a, Vec b) { return {a.x + b.x, a.y + b.y}; }
Vec operator-(Vec a, Vec b) { return {a.x - b.x, a.y - b.y}; }
Vec operator*(Vec a, float factor) { return {a.x * factor, a.y * factor}; }
float square(Vec a) { return (a.x * a.x) + (a.y * a.y); }
bool within(Vec a, Vec b, float range) { return square(a - b) < range * range; }
Vec with_length(Vec a, float length) { return square(a) > 0 ? a * (length / std::sqrt(square(a))) : Vec{}; }
Vec at_most(Vec a, float length) { return square(a) > length * length ? with_length(a, length) : a; }

Vec anywhere(World& world) {
  const auto up_to = [&](float size) {
    world.random = static_cast<std::uint32_t>(std::minstd_rand(world.random)());
    const float share = static_cast<float>(world.random) / static_cast<float>(std::minstd_rand::max());
    return rules::player_radius + (share * (size - (2 * rules::player_radius)));
  };
  return {up_to(rules::width), up_to(rules::height)};
}

/// Each drone chases orbs of its own. If all went for the nearest, two that met would never part.
void fly_drone(const World& world, PlayerId id, Player& drone) {
  constexpr std::size_t share = 8;
  Vec way{rules::width, rules::height};
  for (std::size_t i = 0; i < std::min(share, world.orbs.size()); ++i)
    way = std::ranges::min(way, world.orbs[((id * share) + i) % world.orbs.size()] - drone.at, {}, square);
  steer(drone, with_length(way, 0.7F));
}

void move(Player& player) {
  const Vec wanted = player.stunned > 0 ? Vec{} : player.steering * rules::speed;
  if (player.dashing == 0) player.velocity = player.velocity + ((wanted - player.velocity) * rules::grip);
  const Vec next = player.at + player.velocity;
  player.at = {std::clamp(next.x, rules::player_radius, rules::width - rules::player_radius),
               std::clamp(next.y, rules::player_radius, rules::height - rules::player_radius)};
  for (int* left : {&player.dashing, &player.recharging, &player.stunned}) *left = std::max(0, *left - 1);
}

void strike(World& world, Player& striker) {
  for (auto& [id, other] : world.players) {
    if (&other == &striker || other.stunned > 0 || other.dashing > 0) continue;
    if (!within(striker.at, other.at, 2 * rules::player_radius)) continue;
    other.stunned = rules::stun_ticks;
    other.velocity = striker.velocity;
    striker.score += rules::hit_points;
  }
}

/// An orb answers to the nearest player who is not stunned.
void settle_orb(World& world, Vec& orb, int points) {
  Player* nearest = nullptr;
  for (auto& [id, player] : world.players) {
    if (player.stunned == 0 && (nearest == nullptr || square(player.at - orb) < square(nearest->at - orb)))
      nearest = &player;
  }
  if (nearest == nullptr) return;
  if (within(nearest->at, orb, rules::player_radius + rules::orb_radius)) {
    nearest->score += points;
    orb = anywhere(world);
  } else if (within(nearest->at, orb, rules::magnet_range)) {
    orb = orb + at_most(nearest->at - orb, rules::magnet_speed);
  }
}

}  // namespace

PlayerId spawn(World& world, Player player) {
  player.at = anywhere(world);
  world.players[++world.last_id] = std::move(player);
  return world.last_id;
}

void steer(Player& player, Vec direction) {
  player.steering = at_most(direction, 1);
  if (square(direction) > 0) player.heading = direction;
}

void dash(Player& player) {
  if (player.recharging > 0 || player.stunned > 0) return;
  player.velocity = with_length(player.heading, rules::dash_speed);
  player.dashing = rules::dash_ticks;
  player.recharging = rules::dash_recharge;
}

void step(World& world) {
  ++world.ticks;
  while (world.orbs.size() < rules::orbs) world.orbs.push_back(anywhere(world));
  world.orbs.resize(rules::orbs);
  for (auto& [id, player] : world.players) {
    if (player.drone) fly_drone(world, id, player);
    move(player);
  }
  for (auto& [id, player] : world.players) {
    if (player.dashing > 0) strike(world, player);
  }
  for (std::size_t i = 0; i < world.orbs.size(); ++i)
    settle_orb(world, world.orbs[i], i % rules::gold_every == 0 ? rules::gold_points : rules::orb_points);
}

Rules rules_of(std::uint32_t build) {
  return {.build = build,
          .width = rules::width,
          .height = rules::height,
          .tick = rules::tick.count(),
          .radius = rules::player_radius,
          .orbRadius = rules::orb_radius,
          .goldEvery = rules::gold_every,
          .recharge = rules::dash_recharge,
          .magnet = rules::magnet_range,
          .speed = rules::speed,
          .orb = rules::orb_points,
          .gold = rules::gold_points,
          .hit = rules::hit_points};
}

Joined roster_of(const World& world) {
  Joined all;
  for (const auto& [id, player] : world.players) all.players.emplace_back(id, player.name, player.drone);
  return all;
}

Tick tick_of(const World& world) {
  const auto whole = [](float value) { return static_cast<int>(value); };
  Tick tick{world.ticks};
  for (const auto& [id, player] : world.players) {
    tick.players.emplace_back(id, whole(player.at.x), whole(player.at.y), player.score, player.dashing,
                              player.recharging, player.stunned);
  }
  for (const Vec orb : world.orbs) tick.orbs.emplace_back(whole(orb.x), whole(orb.y));
  return tick;
}

}  // namespace arena
