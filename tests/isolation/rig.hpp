#pragma once

#include <csignal>

#include "fragile.hpp"
#include "support/support.hpp"

namespace molt::test {

inline fs::path fragile_build(const std::string& build) { return fixture("fragile_" + build, "fragile"); }

/// The keys of [node], and then these of the module's own table.
inline std::string with_fragile(const std::string& keys, const std::string& node_keys = {}) {
  return fmt::format("{}\n[[module]]\nname = 'fragile'\n{}\n[[service]]\nmodule = 'fragile'\nname = 'a'\n", node_keys,
                     keys);
}

inline Json status_of(NodeFolder& node, const std::string& service = "a") { return node("call " + service + " Get"); }

/// The module's row of `modules` with that status, or null.
inline Json generation_of(NodeFolder& node, const std::string& module = "fragile", const char* status = "current") {
  for (const Json& row : node("modules")) {
    if (row["module"] == module && row["status"] == status) return row;
  }
  return {};
}

inline std::size_t count_of(std::string_view part, const std::string& text) {
  std::size_t count = 0;
  for (std::size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

/// A zombie counts as gone: whoever has adopted it may never collect it.
inline bool is_gone(int pid) {
  const std::string status = read_text(fmt::format("/proc/{}/status", pid));
  return status.empty() || status.find("State:\tZ") != std::string::npos;
}

}  // namespace molt::test
