#pragma once

#include <future>

#include "support/support.hpp"

namespace molt::test {

inline fs::path script_file(const std::string& name) { return source_dir() / "tests/lua/scripts" / (name + ".lua"); }

/// The sample of the manual. `step` multiplies what is added.
inline std::string counter_script(const std::string& step = "1") {
  return R"(local molt = require "molt"
local state = molt.state { sum = 0 }
molt.on("Add", function(add)
  state.sum = state.sum + add.amount * )" +
         step + R"(
  return state.sum
end)
molt.on("Relay", function(relay) return molt.call(relay.target, "Add", { amount = 2 }) end)
)";
}

/// Writes a file below a node's modules/, in one step.
inline void put(NodeFolder& node, const std::string& file, std::string_view text) {
  fs::create_directories((node.dir / "modules" / file).parent_path());
  write_text(node.dir / "incoming", text);
  fs::rename(node.dir / "incoming", node.dir / "modules" / file);
}

inline std::string eval_command(const std::string& code, const std::string& service = "e") {
  return fmt::format("call {} Eval {} --timeout 60s", service, Json{{"code", code}}.dump());
}

/// A node with an evaluator named "e".
struct LuaNode : TestNode {
  explicit LuaNode(const std::string& toml = {})
      : TestNode(toml + "\n[[service]]\nmodule = 'evaluator'\nname = 'e'\n", {script_file("evaluator")}) {}

  Json run(const std::string& command) { return (*this)(command); }
  /// The result as JSON text.
  std::string eval(const std::string& code) { return run(eval_command(code)).dump(); }
  std::string eval_error(const std::string& code) { return error(eval_command(code)); }
  std::future<std::string> eval_meanwhile(const std::string& code) {
    return std::async(std::launch::async, [this, code] { return eval_error(code); });
  }
  /// As a service of the same name.
  void launch(const std::string& module, const std::string& text) {
    put(*this, module + ".lua", text);
    run(fmt::format("launch {0} --name {0}", module));
  }
  Json add(const std::string& service, int amount) {
    return run(fmt::format(R"(call {} Add {{"amount":{}}})", service, amount));
  }
};

}  // namespace molt::test
