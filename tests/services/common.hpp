#pragma once

#include "core/core.hpp"
#include "node/node.hpp"
#include "support/support.hpp"

namespace molt::test {

inline std::string call_of(const std::string& service, const std::string& message, const Json& fields) {
  return "call " + service + " " + message + " " + fields.dump();
}

/// Installs another build of a module, which differs only in trailing bytes.
inline void rebuild(NodeFolder& node, const std::string& module) {
  const fs::path installed = node.dir / "modules" / (module + ".so");
  const fs::path standard = build_dir() / "modules" / (module + ".so");
  const fs::path last = fs::exists(installed) ? installed : fs::exists(standard) ? standard : fixture("common", module);
  write_text(node.dir / "rebuilt", read_text(last) + "another build");
  node.install(node.dir / "rebuilt", module);
}

inline Json upgrade_to_rebuilt(NodeFolder& node, const std::string& module) {
  rebuild(node, module);
  return node("upgrade " + module)["moved"];
}

inline double metric_of(TestNode& node, const std::string& name) {
  for (const auto& feature : node.node().features()) {
    for (const auto& measure : feature->measures()) {
      if (measure.name == name) return measure.value;
    }
  }
  for (const auto& sample : node.node().core().series.all()) {
    if (sample.key.name == name) return sample.value;
  }
  return 0;
}

}  // namespace molt::test
