#pragma once

#include <cstdint>

#include "base/files.hpp"

namespace molt::host {

/// A node's folder for private module copies and crash reports, held against any other node.
class RunDir {
 public:
  /// Removes earlier runs' module copies, but for those of the latest crashes. Crash reports all stay.
  RunDir(std::filesystem::path folder, std::uint64_t node_id);

  [[nodiscard]] std::filesystem::path copies() const { return folder_ / ("modules-" + run_); }
  [[nodiscard]] std::filesystem::path crash_report() const { return folder_ / ("crash-" + run_ + ".txt"); }

 private:
  std::filesystem::path folder_;
  std::string run_;
  Descriptor lock_;
};

}  // namespace molt::host
