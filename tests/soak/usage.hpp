// What a node holds of the things that a leak would use up.
#pragma once

#include "system/common.hpp"

namespace molt::test {

struct Usage {
  std::size_t resident_kib = 0;
  std::size_t descriptors = 0;
  std::size_t mappings = 0;
  std::size_t threads = 0;
  /// Below its run_dir.
  std::size_t files = 0;
  /// Generations that stay mapped for good, since a library may point into them.
  std::size_t retained = 0;

  [[nodiscard]] std::string text() const {
    return fmt::format("{} KiB resident, {} descriptors, {} mappings, {} threads, {} files, {} retained", resident_kib,
                       descriptors, mappings, threads, files, retained);
  }
};

inline Usage usage_of(NodeProcess& node) {
  const fs::path own = "/proc/" + std::to_string(node.process().pid());
  const auto entries = [](const fs::path& folder) {
    return static_cast<std::size_t>(std::distance(fs::directory_iterator(folder), {}));
  };
  return {node.process().resident_bytes() / 1024,
          entries(own / "fd"),
          occurrences(read_text(own / "maps"), "\n"),
          entries(own / "task"),
          static_cast<std::size_t>(files_below(node.dir / "run")),
          occurrences(node("modules").dump(), R"("retained")")};
}

}  // namespace molt::test
