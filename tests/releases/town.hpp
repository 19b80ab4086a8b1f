#pragma once

#include "system/common.hpp"

namespace molt::test {

/// A node that starts the first builds of a bank and an arcade.
template <class Node>
struct Town : Node {
  explicit Town(const std::string& node_keys = {}, const std::string& bank_keys = {})
      : Node(toml(node_keys, bank_keys), {fixture("bank_first", "bank"), fixture("arcade_first", "arcade")}) {}

  static std::string toml(const std::string& node_keys, const std::string& bank_keys) {
    return fmt::format(
        "{}\n[[service]]\nmodule = 'bank'\nname = 'bank'\n{}\n[[service]]\nmodule = 'arcade'\nname = 'arcade'\n",
        node_keys, bank_keys);
  }

  void put(const std::string& module, const std::string& build) {
    this->install(fixture(module + "_" + build, module));
  }
  void upgrade(const std::string& module, const std::string& build) {
    put(module, build);
    run("upgrade " + module);
  }
  Json run(const std::string& command) { return (*this)(command); }
  void order(const std::string& what, const std::string& bank = "bank") {
    run(fmt::format(R"(call {} Order {{"what": "{}"}})", bank, what));
  }
  std::string build_of(const std::string& service) { return run("call " + service + " Build"); }
  std::string builds() { return build_of("bank") + " " + build_of("arcade"); }

  /// The command that this one's refusal prints.
  std::string advice_of(const std::string& command) {
    const std::string refusal = this->error(command);
    const std::size_t at = refusal.find("molt ctl ");
    return at != std::string::npos ? refusal.substr(at + 9) : refusal;
  }
};

}  // namespace molt::test
