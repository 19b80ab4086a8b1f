#pragma once

#include <memory>

#include "base/files.hpp"
#include "loader/reach.hpp"
#include "schema/schema.hpp"

namespace molt::host {

class Probe;

inline constexpr std::uintmax_t largest_module = std::uintmax_t{2} << 30U;

/// What `other_members` means in a script.
inline constexpr const char* script_keeps_locals =
    "is written for skynet, and has no molt.state or uses skynet.socket or skynet.multicast";

/// The file of one build, which a probe has loaded and found sound. It is kept open, so that it can still be loaded
/// when its path has gone.
class BuildFile {
 public:
  /// `bytes` are its contents. Throws, with the cause, if loading it would fail, crash or hang.
  BuildFile(std::filesystem::path file, std::string_view bytes, std::uint64_t known_hash);
  /// The same for a private copy, which it makes at `path` and removes with itself.
  static std::shared_ptr<const BuildFile> copy(const std::filesystem::path& path, std::string_view bytes,
                                               std::uint64_t hash);

  /// Throws unless the file calls itself by this name.
  void check_name(std::string_view expected) const;
  /// Why its services could not go on from a commit, or nothing.
  [[nodiscard]] std::string why_not_isolable() const { return why_no_commits("be isolated", "a crash"); }
  [[nodiscard]] std::string why_no_entity() const { return why_no_commits("be an entity", "every load"); }
  /// What its file in a modules folder is called.
  [[nodiscard]] std::string file_name() const { return name + (is_script ? ".lua" : ".so"); }
  /// Its own path, unless that has gone.
  [[nodiscard]] std::filesystem::path reachable_path() const;

  std::filesystem::path path;
  Descriptor descriptor;
  std::uint64_t hash = 0;
  bool is_script = false;
  std::string name;
  std::string build_id;
  ModuleSchema schema;
  /// Whether its descriptor has those functions.
  bool saves = false;
  bool restores = false;
  bool takes_signals = false;
  /// The paths of the shared libraries that it brings with it.
  std::vector<std::string> libraries;
  Reach reach;

 private:
  [[nodiscard]] std::string why_no_commits(std::string_view role, std::string_view occasion) const;
};

using BuildFiles = std::vector<std::shared_ptr<const BuildFile>>;

/// Starts a probe with the builds in `loaded`, and then the `candidates`, as the node would have them. Afterwards
/// `loaded` is what the probe has, in order. Throws, with the cause and the mend, if a candidate fails there.
std::unique_ptr<Probe> probe_beside(const char* marker, BuildFiles& loaded, const BuildFiles& candidates);
/// The same, only to see that it loads.
void try_beside(BuildFiles loaded, const std::shared_ptr<const BuildFile>& candidate);

/// The dynamic linker's message, with the mend.
std::string explain_link_error(std::string error);

}  // namespace molt::host
