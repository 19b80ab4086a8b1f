#pragma once

#include <fmt/format.h>

#include <future>
#include <set>

#include "support/support.hpp"

namespace molt::test {

/// A [[service]] table for a puppet. `more` is further keys.
inline std::string puppet_entry(std::string_view name, std::string_view more = {}) {
  return fmt::format("[[service]]\nmodule = 'puppet'\nname = '{}'\n{}\n", name, more);
}

/// A node's folder, with no node running in it.
struct IdleFolder : NodeFolder {
  using NodeFolder::NodeFolder;
  Json respond(const std::string& /*command*/) override { throw std::logic_error("no node is running"); }
};

inline Words notes(NodeFolder& node, const std::string& service) { return node("call " + service + " Notes"); }

/// Returns once the puppet is blocking a worker, until `signal SERVICE 1`.
inline void block(NodeFolder& node, const std::string& service) {
  const std::uint64_t before = node("stat " + service)["messages"];
  node("send " + service + " Block");
  eventually([&] { return node("stat " + service)["messages"] > before; });
}

/// Makes a module's file another build, as far as the loader can tell, without a compiler.
inline void install_variant(NodeFolder& node, const fs::path& module, int variant) {
  write_text(node.dir / "variant", read_text(module) + std::to_string(variant));
  node.install(node.dir / "variant", module.stem());
}

inline std::size_t occurrences(std::string_view text, std::string_view part) {
  std::size_t count = 0;
  for (std::size_t at = 0; (at = text.find(part, at)) != std::string_view::npos; at += part.size()) ++count;
  return count;
}

inline std::ptrdiff_t files_below(const fs::path& folder) {
  return std::distance(fs::recursive_directory_iterator(folder), {});
}

/// How many generations of a module a process has mapped.
inline std::size_t mapped_generations(const std::string& module, const std::string& process = "self") {
  std::set<std::string> files;
  std::istringstream maps(read_text("/proc/" + process + "/maps"));
  for (std::string line; std::getline(maps, line);) {
    const std::size_t at = line.find("/" + module + ".");
    if (at != std::string::npos && line.find("/modules-") != std::string::npos) files.insert(line.substr(at));
  }
  return files.size();
}

inline std::future<std::string> error_later(NodeFolder& node, const std::string& command) {
  return std::async(std::launch::async, [&node, command] { return node.error(command); });
}

}  // namespace molt::test
