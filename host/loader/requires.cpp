#include "loader/requires.hpp"

#include <algorithm>
#include <optional>
#include <vector>

namespace molt::host {
namespace {

struct LuaToken {
  bool is_string = false;
  std::string_view text;

  [[nodiscard]] bool is(std::string_view word) const { return !is_string && text == word; }
};

bool is_word_character(char c) { return c == '_' || std::isalnum(static_cast<unsigned char>(c)) != 0; }

std::string_view take_front(std::string_view& source, std::size_t count) {
  const std::string_view front = source.substr(0, count);
  source.remove_prefix(front.size());
  return front;
}

/// What is between [==[ and ]==], if the source begins so.
std::optional<std::string_view> take_long_string(std::string_view& source) {
  const std::size_t second = source.find_first_not_of('=', 1);
  if (!source.starts_with('[') || second == std::string_view::npos || source[second] != '[') return std::nullopt;
  source.remove_prefix(second + 1);
  const std::string end = "]" + std::string(second - 1, '=') + "]";
  const std::string_view inside = take_front(source, source.find(end));
  take_front(source, end.size());
  return inside;
}

std::string_view take_quoted(std::string_view& source) {
  const char quote = take_front(source, 1).front();
  std::size_t end = 0;
  while (end < source.size() && source[end] != quote) end += source[end] == '\\' ? 2U : 1U;
  const std::string_view inside = take_front(source, end);
  take_front(source, 1);
  return inside;
}

/// It takes any text: what is not Lua is for the compiler to refuse.
std::vector<LuaToken> tokens_of(std::string_view source) {
  std::vector<LuaToken> tokens;
  while (!source.empty()) {
    if (source.starts_with("--")) {
      source.remove_prefix(2);
      if (!take_long_string(source)) take_front(source, source.find_first_of("\r\n"));
    } else if (const auto inside = take_long_string(source)) {
      tokens.push_back({true, *inside});
    } else if (source.front() == '"' || source.front() == '\'') {
      tokens.push_back({true, take_quoted(source)});
    } else if (std::isspace(static_cast<unsigned char>(source.front())) != 0) {
      source.remove_prefix(1);
    } else {
      const auto word = static_cast<std::size_t>(std::ranges::find_if_not(source, is_word_character) - source.begin());
      tokens.push_back({false, take_front(source, source.starts_with("..") ? 2 : std::max<std::size_t>(word, 1))});
    }
  }
  return tokens;
}

bool could_be_name(std::string_view text) {
  const auto allowed = [](char c) {
    return is_word_character(c) || c == '.' || c == '/' || c == '-' || (c & 0x80) != 0;
  };
  return !text.empty() && text.size() <= 200 && std::ranges::all_of(text, allowed);
}

}  // namespace

Requires find_requires(std::string_view source) {
  std::vector<LuaToken> tokens = tokens_of(source);
  const std::size_t count = tokens.size();
  tokens.resize(count + 3);  // to look ahead into
  Requires found;
  bool has_computed_name = false;
  for (std::size_t at = 0; at < count; ++at) {
    if (tokens[at].is_string && could_be_name(tokens[at].text)) found.guesses.emplace(tokens[at].text);
    if (!tokens[at].is("require")) continue;
    const bool in_brackets = tokens[at + 1].is("(") || tokens[at + 1].is(",");
    const LuaToken& argument = tokens[at + (in_brackets ? 2 : 1)];
    if (!argument.is_string) {
      has_computed_name |= in_brackets;
    } else if (could_be_name(argument.text)) {
      (in_brackets && tokens[at + 3].is("..") ? found.prefixes : found.names).emplace(argument.text);
    }
  }
  if (!has_computed_name) found.guesses.clear();
  return found;
}

}  // namespace molt::host
