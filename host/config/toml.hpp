// Header-only and free of the rest of the host, so that the `tables` module can read TOML the same way.
#pragma once

#include <fmt/format.h>
#include <toml++/toml.h>

namespace molt::host {

/// How many keys and arrays deep a value may be.
inline constexpr std::size_t deepest_toml = 64;

/// toml++ recurses once for each part of a dotted key, without a limit. This finds the longest run of dots that
/// nothing but key characters and quoted strings separate.
inline void refuse_long_dotted_keys(std::string_view text, const std::string& file) {
  std::size_t dots = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"' || c == '\'') {
      const std::string_view quote = text.substr(at, text.substr(at, 3) == std::string(3, c) ? 3 : 1);
      for (at += quote.size(); at < text.size() && !text.substr(at).starts_with(quote); ++at)
        at += c == '"' && text[at] == '\\' ? 1 : 0;
      // A long string may end in quotes of its own.
      while (quote.size() == 3 && at + 1 < text.size() && text[at + 1] == c) ++at;
    } else if (c == '#') {
      at = std::min(text.find('\n', at), text.size()) - 1;
    } else if (c == '\n' || c == '=' || c == ',') {
      dots = 0;
    } else if (c == '.' && ++dots > deepest_toml) {
      const auto line = 1 + std::ranges::count(text.substr(0, at), '\n');
      throw std::runtime_error(fmt::format("{}:{}: a key has more than {} parts", file, line, deepest_toml));
    }
  }
}

inline void refuse_deep_values(const toml::node& node, const std::string& file, std::size_t depth = 0) {
  if (depth > deepest_toml)
    throw std::runtime_error(
        fmt::format("{}:{}: a value nests more than {} deep", file, node.source().begin.line, deepest_toml));
  if (const toml::table* table = node.as_table()) {
    for (const auto& [key, value] : *table) refuse_deep_values(value, file, depth + 1);
  } else if (const toml::array* array = node.as_array()) {
    for (const toml::node& item : *array) refuse_deep_values(item, file, depth + 1);
  }
}

/// Valid TOML, but also what an editor or a copy leaves when a save fails.
inline bool is_blank(std::string_view text) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  return text.find_first_not_of(" \t\r\n") == std::string_view::npos;
}

inline std::string blank_file_cause(std::string_view file) {
  return fmt::format("{} is empty, as after a failed save; if it is meant to be, put a comment in it", file);
}

/// Throws std::runtime_error, naming file and line.
inline toml::table parse_toml(std::string_view text, const std::string& file) {
  if (text.find('\0') != std::string_view::npos)
    throw std::runtime_error(file + ": it has NUL bytes, as UTF-16 does; save it as UTF-8");
  refuse_long_dotted_keys(text, file);
  try {
    toml::table table = toml::parse(text, std::string_view(file));
    refuse_deep_values(table, file);
    return table;
  } catch (const toml::parse_error& error) {
    throw std::runtime_error(fmt::format("{}:{}: {}", file, error.source().begin.line, error.description()));
  }
}

}  // namespace molt::host
