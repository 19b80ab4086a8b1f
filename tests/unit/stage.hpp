#pragma once

#include <molt/testing.hpp>

#include "fixtures/puppet.hpp"
#include "support/support.hpp"

namespace molt::test {

/// The test kit's node, with the puppets "a" and "b".
struct Stage : testing::Node {
  explicit Stage(std::uint64_t seed = 0)
      : Node({.modules = {build_dir() / "fixtures/common", build_dir() / "fixtures/first", build_dir() / "modules"},
              .seed = seed,
              .settings = {{"settings.motd", Value::of("welcome")}},
              .isolate = isolated_modules()}) {}

  /// Joined by commas.
  std::string notes(Target of) { return fmt::format("{}", fmt::join(call(of, puppet::Notes{}), ",")); }
  std::string logged() {
    run();
    std::string all;
    for (const LogRecord& record : log()) all += fmt::format("[{}] {}\n", record.source, record.text);
    return all;
  }

  const Address a = launch("puppet", "a");
  const Address b = launch("puppet", "b");
};

}  // namespace molt::test
