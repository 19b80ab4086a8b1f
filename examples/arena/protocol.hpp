// What a map and its clients say to each other, as WebSocket text. docs/arena.md describes it.
#pragma once

#include "world.hpp"

namespace arena {

/// Does what a client's frame asks. False if it is no command.
bool obey(Player& player, std::string_view frame);

std::string welcome_frame(PlayerId you, std::uint32_t map);
std::string rules_frame();
std::string joined_frame(const World& world, std::optional<PlayerId> only = {});
std::string tick_frame(const World& world);

}  // namespace arena
