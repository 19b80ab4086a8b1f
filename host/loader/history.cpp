#include "loader/history.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "loader/build_hash.hpp"

namespace molt::host {

namespace fs = std::filesystem;

namespace {

struct Wording {
  const char* extension;
  const char* text;
};

/// In the order of History::Verdict.
constexpr std::array<Wording, 6> wordings{{{"rolled-back", "was rolled back"},
                                           {"canary", "never got past a canary"},
                                           {"crashed", "crashed the node"},
                                           {"failed", "failed to take over its services"},
                                           {"orphaned", "needs another build of its release, which has failed"},
                                           {"trial", "never got past a trial"}}};
constexpr std::size_t builds_kept = 2;
constexpr std::size_t verdicts_kept = 1000;

std::uint64_t hash_in(const fs::path& file) { return std::strtoull(file.stem().c_str(), nullptr, 16); }

}  // namespace

History::History(const fs::path& run_dir, std::string module)
    : folder_(run_dir / "builds" / module), module_(std::move(module)) {}

bool History::exists() const {
  // Code is loaded from it, so it must be as make_folder() left it.
  struct stat builds{};
  std::error_code missing;
  return stat(folder_.parent_path().c_str(), &builds) == 0 && builds.st_uid == geteuid() &&
         (builds.st_mode & S_IWOTH) == 0 && fs::is_directory(folder_, missing);
}

void History::make_folder() const {
  make_private_folder(folder_.parent_path());
  fs::create_directory(folder_);
  if (!exists())
    throw std::runtime_error(folder_.parent_path().string() + " is another user's, or anyone can write to it");
}

fs::path History::path_of(std::uint64_t hash, Verdict verdict) const {
  return folder_ / fmt::format("{:016x}.{}", hash, wordings.at(static_cast<std::size_t>(verdict)).extension);
}

std::optional<History::Verdict> History::verdict_on(std::uint64_t hash) const {
  for (const Verdict verdict :
       {Verdict::crashed, Verdict::rolled_back, Verdict::failed, Verdict::orphaned, Verdict::trial, Verdict::canary}) {
    if (std::error_code missing; fs::exists(path_of(hash, verdict), missing)) return verdict;
  }
  return std::nullopt;
}

std::vector<fs::path> History::files(Files which) const {
  std::multimap<fs::file_time_type, fs::path, std::greater<>> by_time;
  std::error_code missing;
  for (const fs::path& file : fs::directory_iterator(folder_, missing)) {
    if ((file.extension() == ".so") == (which == Files::builds))
      by_time.emplace(fs::last_write_time(file, missing), file);
  }
  std::vector<fs::path> found;
  for (const auto& [time, file] : by_time) found.push_back(file);
  return found;
}

fs::path History::last_good(std::uint64_t except) const {
  for (const fs::path& file : exists() ? files(Files::builds) : std::vector<fs::path>()) {
    const std::uint64_t hash = hash_in(file);
    if (hash != except && !verdict_on(hash) && hash_of_build(read_file(file, largest_module)) == hash) return file;
  }
  return {};
}

std::optional<History::Fallback> History::instead_of(const fs::path& file, std::uint64_t hash) const {
  if (!exists()) return std::nullopt;
  const std::optional<Verdict> verdict = verdict_on(hash);
  if (!verdict) return std::nullopt;
  Fallback fallback{last_good(hash), fmt::format("the folder's {} {}, ", file.filename().string(),
                                                 wordings.at(static_cast<std::size_t>(*verdict)).text)};
  fallback.why += fallback.file.empty()
                      ? "but run_dir has no good build to run instead"
                      : fmt::format("so the last good build runs; `upgrade {}` installs it all the same", module_);
  return fallback;
}

void History::keep(const BuildFile& file) const {
  make_folder();
  const fs::path kept = folder_ / fmt::format("{:016x}.so", file.hash);
  const fs::path source = file.reachable_path();
  if (std::error_code error; !fs::equivalent(source, kept, error)) {
    const fs::path incoming = folder_ / "incoming";
    fs::remove(incoming);
    if (fs::create_hard_link(source, incoming, error); error) fs::copy_file(source, incoming);
    fs::rename(incoming, kept);
  }
  fs::last_write_time(kept, fs::file_time_type::clock::now());
  for (std::size_t good = 0; const fs::path& each : files(Files::builds)) {
    if (verdict_on(hash_in(each)) || ++good > builds_kept) fs::remove(each);
  }
}

void History::reject(std::uint64_t hash, Verdict verdict) const {
  make_folder();
  write_file(path_of(hash, verdict), {});
  for (std::size_t newer = 0; const fs::path& each : files(Files::marks)) {
    if (++newer > verdicts_kept) fs::remove(each);
  }
}

fs::path History::sat_out_path(std::uint64_t hash) const { return folder_ / fmt::format("{:016x}.sat-out", hash); }

bool History::has_sat_out(std::uint64_t hash) const {
  std::error_code missing;
  return fs::exists(sat_out_path(hash), missing);
}

void History::set_sat_out(std::uint64_t hash, bool sat_out) const {
  make_folder();
  if (sat_out) return write_file(sat_out_path(hash), {});
  fs::remove(sat_out_path(hash));
}

void History::acquit(std::uint64_t hash) const {
  while (const std::optional<Verdict> verdict = verdict_on(hash)) fs::remove(path_of(hash, *verdict));
}

}  // namespace molt::host
