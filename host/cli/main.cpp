#include <fmt/format.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <filesystem>
#include <molt/detail/printable.hpp>

#include "cli/cli.hpp"

namespace molt::cli {
namespace {

void add_endpoint_options(CLI::App& command, Endpoint& endpoint) {
  CLI::Option* socket = command.add_option(
      "--socket", endpoint.socket, "The admin socket; or tcp://HOST:PORT or tls://HOST:PORT, with MOLT_TOKEN set");
  command.add_option("--config", endpoint.config, "The node's file, which says where its socket is")->excludes(socket);
  command.add_option("--node", endpoint.node, "Act on this other node of the cluster");
}

/// Each build with static TLS takes room in every thread for good, and glibc leaves enough for only a few. It reads how
/// much to leave when a program starts, so this one starts again.
void reserve_static_tls(char** argv) {
  constexpr std::string_view tunable = "glibc.rtld.optional_static_tls";
  const char* given = std::getenv("GLIBC_TUNABLES");  // NOLINT(concurrency-mt-unsafe): there is one thread
  const std::string others = given != nullptr ? fmt::format("{}:", given) : "";
  // A privileged program is never given the variable.
  if (others.find(tunable) != std::string::npos || getauxval(AT_SECURE) != 0) return;
  setenv("GLIBC_TUNABLES", fmt::format("{}{}=16384", others, tunable).c_str(), 1);  // NOLINT(concurrency-mt-unsafe)
  execv(std::filesystem::read_symlink("/proc/self/exe").c_str(), argv);
}

int dispatch(int argc, char** argv) {
  CLI::App app("molt runs services written as native modules, and replaces their code while they run.", "molt");
  app.set_version_flag("--version", "molt " MOLT_VERSION);
  app.require_subcommand(1);
  std::string operand;
  std::vector<std::string> files;
  bool json = false;
  bool in_lua = false;
  Endpoint endpoint;

  CLI::App* run_command = app.add_subcommand("run", "Run a node");
  CLI::App* check_command = app.add_subcommand("check", "Check a node's file and its modules, starting nothing");
  for (CLI::App* command : {run_command, check_command})
    command->add_option("CONFIG", operand, "The node's TOML file")->required();
  CLI::App* inspect_command = app.add_subcommand("inspect", "Show a module file's messages, config and state");
  inspect_command->add_option("FILE", operand, "The module's .so or .lua file")->required();
  CLI::App* types_command = app.add_subcommand("types", "Write TypeScript types for the ClientApi of these modules");
  types_command->add_option("FILE", files, "A module's .so file")->required();
  CLI::App* new_command = app.add_subcommand("new", "Write a new module project");
  new_command->add_option("NAME", operand, "The module's name, and its folder's")->required();
  new_command->add_flag("--lua", in_lua, "In Lua, which needs no compiler");
  CLI::App* top_command = app.add_subcommand("top", "Watch a node's services live");
  CLI::App* ctl_command =
      app.add_subcommand("ctl", "Run an admin command, or prompt for them; `molt ctl help` lists them");
  ctl_command->prefix_command();
  for (CLI::App* command : {top_command, ctl_command}) add_endpoint_options(*command, endpoint);
  for (CLI::App* command : {inspect_command, ctl_command}) command->add_flag("--json", json, "Print JSON, for scripts");

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : wrong_usage;
  }
  if (*run_command || *check_command || *inspect_command || *types_command) reserve_static_tls(argv);
  if (*run_command) return run(operand);
  if (*check_command) return check(operand);
  if (*inspect_command) return inspect(operand, json);
  if (*types_command) return types(files);
  if (*new_command) return new_project(operand, in_lua);
  std::signal(SIGPIPE, SIG_IGN);
  if (*top_command) return top(endpoint);
  std::vector<std::string> words = ctl_command->remaining();
  json |= std::erase(words, "--json") > 0;
  return ctl(endpoint, json, words);
}

}  // namespace
}  // namespace molt::cli

int main(int argc, char** argv) try {  // NOLINT(bugprone-exception-escape): only if stderr's line cannot be allocated
  return molt::cli::dispatch(argc, argv);
} catch (const std::exception& error) {
  std::fputs(("molt: " + molt::detail::printable(error.what()) + "\n").c_str(), stderr);
  return molt::cli::failed;
}
