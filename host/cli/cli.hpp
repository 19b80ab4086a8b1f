// The subcommands. Each returns the exit status, or throws the cause of a failure.
#pragma once

#include <string>
#include <vector>

namespace molt::cli {

inline constexpr int failed = 1;
inline constexpr int wrong_usage = 2;

/// How a client finds its node.
struct Endpoint {
  std::string socket;
  std::string config;
  /// Another node of its cluster, to run the commands on.
  std::string node;

  /// What was given; or MOLT_SOCKET; or what a node.toml nearby says.
  [[nodiscard]] std::string resolve() const;
  [[nodiscard]] std::vector<std::string> address(std::vector<std::string> command) const;
};

int run(const std::string& config);
int check(const std::string& config);
int inspect(const std::string& file, bool json);
int types(const std::vector<std::string>& files);
int ctl(const Endpoint& endpoint, bool json, const std::vector<std::string>& command);
int top(const Endpoint& endpoint);
int new_project(const std::string& name, bool in_lua);

}  // namespace molt::cli
