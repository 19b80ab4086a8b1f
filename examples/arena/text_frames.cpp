#include "text_frames.hpp"

#include <charconv>

namespace arena {
namespace {

std::optional<LogIn> read_log_in(std::string_view lines) {
  const std::size_t name_end = lines.find('\n');
  if (name_end == std::string_view::npos) return std::nullopt;
  return LogIn{std::string(lines.substr(0, name_end)), std::string(lines.substr(name_end + 1))};
}

std::optional<Steer> read_steer(std::string_view numbers) {
  Steer steer;
  const auto first = std::from_chars(numbers.begin(), numbers.end(), steer.x);
  if (first.ec != std::errc() || first.ptr == numbers.end() || *first.ptr != ' ') return std::nullopt;
  const auto second = std::from_chars(first.ptr + 1, numbers.end(), steer.y);
  if (second.ec != std::errc() || second.ptr != numbers.end()) return std::nullopt;
  return steer;
}

}  // namespace

std::optional<std::variant<LogIn, Steer, Dash>> read_text_frame(std::string_view frame) {
  constexpr std::string_view log_in = "login\n";
  constexpr std::string_view steer = "steer ";
  if (frame.starts_with(log_in)) return read_log_in(frame.substr(log_in.size()));
  if (frame.starts_with(steer)) return read_steer(frame.substr(steer.size()));
  if (frame == "dash") return Dash{};
  return std::nullopt;
}

}  // namespace arena
