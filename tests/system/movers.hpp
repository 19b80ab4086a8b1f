#pragma once

#include "common.hpp"

namespace molt::test {

/// A node with the mover's first build.
struct Movers : TestNode {
  explicit Movers(const std::string& toml = {}) : TestNode(toml, {fixture("first", "mover")}) {}

  Movers& node = *this;

  void launch(const std::string& name, int id = 0) {
    node(fmt::format(R"(launch mover --name {} --config {{"id": {}}})", name, id));
  }
  void put(const char* build) { install(fixture(build, "mover")); }
  Json counts(const std::string& name) { return node("state " + name)["common"]["counts"]; }
  std::string build_of(const std::string& name) {
    const std::string answer = node("call " + name + " Build");
    return answer.substr(0, answer.find(' '));
  }
};

}  // namespace molt::test
