#include "protocol.hpp"

#include <fmt/compile.h>

#include <charconv>

#include "rules.hpp"

namespace arena {
namespace {

/// The login has checked that names are UTF-8.
std::string json_string(std::string_view text) {
  std::string out = "\"";
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    out += c == '"' || c == '\\' || byte < 0x20 ? fmt::format("\\u{:04x}", byte) : std::string(1, c);
  }
  return out + '"';
}

/// Ends a list whose every item is followed by a comma.
void close_list(std::string& text) {
  if (text.back() == ',') text.pop_back();
  text += ']';
}

int whole(float value) { return static_cast<int>(value); }

}  // namespace

bool obey(Player& player, std::string_view frame) {
  if (frame == "dash") {
    dash(player);
    return true;
  }
  constexpr std::string_view verb = "steer ";
  if (!frame.starts_with(verb)) return false;
  std::int8_t x = 0;
  std::int8_t y = 0;
  const auto first = std::from_chars(frame.begin() + verb.size(), frame.end(), x);
  if (first.ec != std::errc() || first.ptr == frame.end() || *first.ptr != ' ') return false;
  const auto second = std::from_chars(first.ptr + 1, frame.end(), y);
  if (second.ec != std::errc() || second.ptr != frame.end()) return false;
  steer(player, {static_cast<float>(x) / 100, static_cast<float>(y) / 100});
  return true;
}

std::string welcome_frame(PlayerId you, std::uint32_t map) {
  return fmt::format(R"({{"type":"welcome","you":{},"map":{}}})", you, map);
}

std::string rules_frame() {
  return fmt::format(R"({{"type":"rules","width":{},"height":{},"tick":{},"radius":{},"orbRadius":{},"goldEvery":{},)"
                     R"("recharge":{},"magnet":{},"speed":{},"orb":{},"gold":{},"hit":{}}})",
                     rules::width, rules::height, rules::tick.count(), rules::player_radius, rules::orb_radius,
                     rules::gold_every, rules::dash_recharge, rules::magnet_range, rules::speed, rules::orb_points,
                     rules::gold_points, rules::hit_points);
}

std::string joined_frame(const World& world, std::optional<PlayerId> only) {
  std::string text = R"({"type":"joined","players":[)";
  for (const auto& [id, player] : world.players) {
    if (id == only.value_or(id)) text += fmt::format("[{},{},{}],", id, json_string(player.name), player.drone);
  }
  close_list(text);
  return text + '}';
}

std::string tick_frame(const World& world) {
  std::string text = fmt::format(R"({{"type":"tick","n":{},"players":[)", world.ticks);
  for (const auto& [id, player] : world.players) {
    text += fmt::format(FMT_COMPILE("[{},{},{},{},{},{},{}],"), id, whole(player.at.x), whole(player.at.y),
                        player.score, player.dashing, player.recharging, player.stunned);
  }
  close_list(text);
  text += R"(,"orbs":[)";
  for (const Vec orb : world.orbs) text += fmt::format(FMT_COMPILE("[{},{}],"), whole(orb.x), whole(orb.y));
  close_list(text);
  return text + '}';
}

}  // namespace arena
