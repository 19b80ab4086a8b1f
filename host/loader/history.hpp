// What a node remembers of its builds from one run to the next. For each module, `run_dir/builds/MODULE/` has
//
//   HASH.so        its last two good builds, newest by modification time, since the newest may yet crash the node
//   HASH.VERDICT   an empty file for each build that must not run after a restart
//   HASH.sat-out   an empty file if the latest release of several modules left that build as it was
//
// A verdict needs no block of the disk, and a good build is a link to the node's copy. So both can be written when the
// disk is full, and a verdict by a signal handler.
#pragma once

#include <optional>

#include "loader/build_file.hpp"

namespace molt::host {

class History {
 public:
  enum class Verdict : std::uint8_t { rolled_back, canary, crashed, failed, orphaned, trial };

  /// What to run in place of a build that has a verdict.
  struct Fallback {
    /// Empty if no good build is left.
    std::filesystem::path file;
    /// For people, and true either way.
    std::string why;
  };

  /// Nothing is written until it is needed.
  History(const std::filesystem::path& run_dir, std::string module);

  /// Nothing, unless the build in this file, which has this hash, has a verdict.
  [[nodiscard]] std::optional<Fallback> instead_of(const std::filesystem::path& file, std::uint64_t hash) const;
  /// The newest that is whole and has no verdict, or an empty path.
  [[nodiscard]] std::filesystem::path last_good(std::uint64_t except) const;
  [[nodiscard]] bool exists() const;

  [[nodiscard]] bool has_sat_out(std::uint64_t hash) const;

  /// These four throw if they cannot write.
  void set_sat_out(std::uint64_t hash, bool sat_out) const;
  void keep(const BuildFile& file) const;
  void reject(std::uint64_t hash, Verdict verdict) const;
  void acquit(std::uint64_t hash) const;

  /// Creating this file is reject().
  [[nodiscard]] std::filesystem::path path_of(std::uint64_t hash, Verdict verdict) const;

 private:
  /// The marks are the empty files.
  enum class Files : bool { marks, builds };

  [[nodiscard]] std::optional<Verdict> verdict_on(std::uint64_t hash) const;
  /// Newest first.
  [[nodiscard]] std::vector<std::filesystem::path> files(Files which) const;
  [[nodiscard]] std::filesystem::path sat_out_path(std::uint64_t hash) const;
  void make_folder() const;

  std::filesystem::path folder_;
  std::string module_;
};

}  // namespace molt::host
