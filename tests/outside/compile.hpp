#pragma once

#include "system/common.hpp"

namespace molt::test {

inline Ran compile(const std::string& compiler, const std::string& source, const Words& more) {
  Words command{compiler, "-std=c++20", "-fPIC", "-I" + (source_dir() / "sdk/include").string(), "-xc++", "-"};
  command.insert(command.end(), more.begin(), more.end());
  return run_program(command, {.input = source}, 300s);
}

inline void build_into(NodeFolder& node, const std::string& module, const std::string& source, Words flags = {},
                       const std::string& compiler = MOLT_CXX) {
  flags.insert(flags.end(), {"-shared", "-o", node.dir / "modules" / (module + ".so"), "-lfmt"});
  const Ran ran = compile(compiler, source, flags);
  BOOST_TEST_REQUIRE(ran.status == 0, ran.err);
}

}  // namespace molt::test
