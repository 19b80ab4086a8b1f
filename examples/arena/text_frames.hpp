// The messages of api.hpp as WebSocket text, for clients that do not speak molt.1. docs/arena.md describes the frames.
#pragma once

#include <molt/json.hpp>

#include "api.hpp"

namespace arena {

/// Nothing for a frame that is no request.
std::optional<std::variant<LogIn, Steer, Dash>> read_text_frame(std::string_view frame);

/// A JSON object of the push's `type` and its fields.
template <class Push>
std::string text_frame(const Push& push) {
  return molt::to_json(push).replace(0, 1, fmt::format(R"({{"type":"{}",)", Push::type));
}

}  // namespace arena
