#include "admin/usage.hpp"

#include <fmt/format.h>

#include <CLI/CLI.hpp>

namespace molt::host {
namespace {

/// CLI11 reads "-x" as an option, "++" as a separator and "[1,2]" as two values, where the admin's protocol has only
/// long options. With this character in front, every value is plain text to it.
constexpr char escape = '\x1f';

/// The words as CLI11 takes them: escaped, and last first.
Words prepare(const CLI::App& parser, std::span<const std::string> words, bool takes_rest) {
  Words prepared;
  for (bool is_value = false; std::string word : words) {
    if (std::exchange(is_value, false) || !word.starts_with("--") || (takes_rest && !prepared.empty())) {
      prepared.push_back(escape + word);
      continue;
    }
    const std::size_t equals = word.find('=');
    const CLI::Option* option = parser.get_option_no_throw(word.substr(0, equals));
    if (option == nullptr) throw CLI::ParseError("unknown option " + word, CLI::ExitCodes::ExtrasError);
    if (equals != std::string::npos) word.insert(equals + 1, 1, escape);
    is_value = equals == std::string::npos && option->get_expected_min() > 0;
    prepared.push_back(std::move(word));
  }
  std::ranges::reverse(prepared);
  return prepared;
}

/// Returns whether it ends in a placeholder that takes all the words that are left, options included.
bool declare(CLI::App& parser, const std::string& usage) {
  const std::vector<std::string> parts = CLI::detail::split(usage, ' ');
  bool takes_rest = false;
  for (auto part = parts.begin() + 1; part != parts.end(); ++part) {
    std::string name = *part;
    std::erase_if(name, [](char c) { return c == '[' || c == ']' || c == '.'; });
    if (!name.starts_with("--")) {
      CLI::Option* positional = parser.add_option(name)->required(!part->starts_with('['));
      const bool repeats = part->find("...") != std::string::npos;
      if (repeats) positional->expected(1, -1)->allow_extra_args();
      takes_rest = repeats && part + 1 == parts.end();
    } else if (part->ends_with(']')) {
      parser.add_flag(name)->disable_flag_override()->multi_option_policy(CLI::MultiOptionPolicy::Throw);
    } else if (CLI::Option* option = parser.add_option(name)->type_name("value"); (++part)->ends_with("...")) {
      option->take_all();
    }
  }
  return takes_rest;
}

}  // namespace

Request::Values parse_arguments(const std::string& usage, std::span<const std::string> words) {
  CLI::App parser;
  parser.set_help_flag();
  const bool takes_rest = declare(parser, usage);
  try {
    parser.parse(prepare(parser, words, takes_rest));
  } catch (const CLI::ParseError& error) {
    std::string cause = error.what();
    std::erase(cause, escape);
    throw Error(usage_error, fmt::format("{:.200}; usage: {}", cause, usage));
  }
  Request::Values values;
  for (const CLI::Option* option : parser.get_options()) {
    for (const std::string& value : option->results())
      values[option->get_name()].push_back(value.substr(value.starts_with(escape) ? 1 : 0));
  }
  return values;
}

}  // namespace molt::host
