// Loading builds into this process. The dynamic linker's state belongs to the process, and so this file's does too: a
// build that one node of a test has loaded for good is there for the next.
#pragma once

#include <molt/abi.h>

#include "loader/build_file.hpp"

namespace molt::host {

/// Keeps a build's code mapped: while this lives, or for good if the build's Reach says so.
class Mapping {
 public:
  /// Tries it in a probe first, beside the builds that it shares something with. Throws if it cannot be loaded.
  explicit Mapping(std::shared_ptr<const BuildFile> file);
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping();

  [[nodiscard]] molt_module descriptor() const;
  /// What library_at() gives for its code.
  [[nodiscard]] const void* library() const noexcept { return link_map_; }

 private:
  std::shared_ptr<const BuildFile> file_;
  void* handle_ = nullptr;
  void* link_map_ = nullptr;
};

/// The link_map of the file that has this address, or null. A signal handler may call this.
const void* library_at(void* address) noexcept;

/// The build with this hash, if it has been loaded for good. A second copy might clash with it.
std::shared_ptr<const BuildFile> find_kept(std::uint64_t hash);
/// Those loaded for good that share something with any of these, oldest first.
BuildFiles kept_beside(const BuildFiles& files);

/// Throws if a library that the file needs has changed since the process loaded it. The dynamic linker goes by name, so
/// the file would quietly get the old one.
void check_libraries(const BuildFile& file);

}  // namespace molt::host
