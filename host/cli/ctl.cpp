#include <editline/readline.h>

#include <iostream>
#include <molt/detail/printable.hpp>

#include "admin/client.hpp"
#include "cli/cli.hpp"
#include "cli/render.hpp"
#include "config/node_file.hpp"
#include "schema/json.hpp"
#include "schema/words.hpp"

namespace molt::cli {
namespace {

using host::Json;
using host::Words;

std::string variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets variables
  return value != nullptr ? value : "";
}

int run_command(const Endpoint& endpoint, bool json, const Words& command) {
  const auto show_progress = [](const std::string& text) { fmt::print(stderr, "{}\n", detail::printable(text)); };
  const Json outcome = host::AdminClient(endpoint.resolve()).ask(endpoint.address(command), show_progress);
  if (outcome.contains("result")) {
    // What a service says is data, and is never laid out.
    const std::string name = host::lower_case(command.front());
    fmt::print("{}", json || name == "call" || name == "state" ? host::dump_json(outcome["result"]) + "\n"
                                                               : render(outcome["result"]));
    std::fflush(stdout);
  }
  if (outcome["ok"] == true) return 0;
  const std::string code = outcome.value("code", "");
  fmt::print(stderr, "molt: {}: {}\n", detail::printable(code), detail::printable(outcome.value("error", "")));
  return code == host::usage_error ? wrong_usage : failed;
}

/// What could come next, going by the placeholder that the command's usage has there.
Words completions(const Endpoint& endpoint, const Words& before) {
  host::AdminClient client(endpoint.resolve());
  const auto ask = [&](const Words& command) { return client.ask(endpoint.address(command)).at("result"); };
  Words found;
  const auto add_column = [&](const Json& rows, const char* column) {
    for (const Json& row : rows)
      found.push_back(
          row.at(column).get<std::string>().substr(0, row.at(column).get<std::string>().find_first_of(" ,")));
  };
  if (before.empty()) {
    add_column(ask({"help"}), "command");
    return found;
  }

  std::string usage = ask({"help", before.front()}).at(0).at("command");
  std::erase_if(usage, [](char c) { return c == '[' || c == ']'; });
  const Words placeholders = host::split_words(usage);
  const std::string next =
      before.back() == "--only" ? "SERVICE" : (before.size() < placeholders.size() ? placeholders[before.size()] : "");
  const auto is_option = [](const std::string& word) { return word.starts_with("--"); };
  const bool takes_modules = usage.find(" MODULE...") != std::string::npos && std::ranges::none_of(before, is_option);
  if (next == "SERVICE") add_column(ask({"list"}), "name");
  if (next == "MODULE" || takes_modules) add_column(ask({"modules"}), "module");
  if (next == "COMMAND") add_column(ask({"help"}), "command");
  if (next == "MESSAGE")
    add_column(ask({"describe", ask({"stat", before.back()}).at("module")}).at("messages"), "message");
  if (found.empty() || (takes_modules && before.size() > 1))
    std::ranges::copy_if(placeholders, std::back_inserter(found), is_option);
  return found;
}

/// readline's callbacks take no argument of ours.
const Endpoint* completing_for = nullptr;

char** complete(const char* prefix, int start, int /*end*/) {
  static Words matches;
  rl_attempted_completion_over = 1;
  try {
    matches = completions(*completing_for, host::split_words({rl_line_buffer, static_cast<std::size_t>(start)}));
  } catch (const std::exception&) {
    matches.clear();
  }
  std::erase_if(matches, [&](const std::string& word) { return word.empty() || !word.starts_with(prefix); });
  return rl_completion_matches(prefix, [](const char* /*prefix*/, int index) {
    return static_cast<std::size_t>(index) < matches.size() ? strdup(matches[static_cast<std::size_t>(index)].c_str())
                                                            : nullptr;
  });
}

std::optional<std::string> read_command(bool interactive) {
  if (std::string line; !interactive) return std::getline(std::cin, line) ? std::optional(line) : std::nullopt;
  const std::unique_ptr<char, decltype(&std::free)> line(readline("molt> "), std::free);
  if (line && *line != '\0') add_history(line.get());
  return line ? std::optional<std::string>(line.get()) : std::nullopt;
}

/// From a pipe, the status is that of the last command that failed.
int prompt(const Endpoint& endpoint, bool json) {
  {
    const host::AdminClient reachable(endpoint.resolve());
  }
  const bool interactive = isatty(STDIN_FILENO) != 0;
  const std::string history = variable("HOME") + "/.molt_history";
  if (interactive) {
    completing_for = &endpoint;
    rl_attempted_completion_function = complete;
    using_history();
    stifle_history(1000);
    read_history(history.c_str());
  }
  int status = 0;
  while (const std::optional<std::string> line = read_command(interactive)) {
    try {
      const Words command = host::split_words(*line);
      if (command == Words{"quit"} || command == Words{"exit"}) break;
      if (const int outcome = command.empty() ? 0 : run_command(endpoint, json, command)) status = outcome;
    } catch (const std::exception& error) {
      fmt::print(stderr, "molt: {}\n", detail::printable(error.what()));
      status = failed;
    }
    if (interactive) write_history(history.c_str());
  }
  return interactive ? 0 : status;
}

}  // namespace

std::string Endpoint::resolve() const {
  if (!socket.empty()) return socket;
  if (!config.empty()) return host::NodeFile::read_admin(config).socket;
  if (std::string given = variable("MOLT_SOCKET"); !given.empty()) return given;
  for (const char* nearby : {"node.toml", "conf/node.toml"}) {
    if (std::filesystem::exists(nearby)) return host::NodeFile::read_admin(nearby).socket;
  }
  return "run/admin.sock";
}

Words Endpoint::address(Words command) const {
  if (!node.empty()) command.insert(command.begin(), {"on", node});
  return command;
}

int ctl(const Endpoint& endpoint, bool json, const Words& command) {
  if (!command.empty() && command.front() == "--complete") {  // for the shell's completion
    fmt::print("{}\n", fmt::join(completions(endpoint, {command.begin() + 1, command.end()}), "\n"));
    return 0;
  }
  if (!command.empty() && command.front().starts_with('-')) {
    fmt::print(stderr, "molt: unknown option {}; see molt ctl --help\n", detail::printable(command.front()));
    return wrong_usage;
  }
  return command.empty() ? prompt(endpoint, json) : run_command(endpoint, json, command);
}

}  // namespace molt::cli
