#include "loader/linker.hpp"

#include <dlfcn.h>

#include <mutex>

#include "loader/probe.hpp"

namespace molt::host {
namespace {

struct Linked {
  /// Held from a probe until its build is loaded, so that no two builds get in that were not tried together.
  std::mutex admitting;
  std::mutex mutex;
  BuildFiles kept;
  /// A hash of each shared library that a module has brought in, by its file name.
  std::map<std::filesystem::path, std::size_t> libraries;
};

/// Never destroyed, since what it lists is never unloaded.
Linked& linked() {
  static Linked& all = *new Linked;
  return all;
}

std::size_t hash_of_library(const std::string& path) {
  return std::hash<std::string>()(read_file(path, largest_module));
}

std::optional<std::size_t> hash_when_loaded(const std::filesystem::path& library) {
  const std::lock_guard guard(linked().mutex);
  const auto found = linked().libraries.find(library.filename());
  return found != linked().libraries.end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace

Mapping::Mapping(std::shared_ptr<const BuildFile> file) : file_(std::move(file)) {
  const bool is_kept = !file_->reach.why_kept.empty();
  std::unique_lock admitting(linked().admitting, std::defer_lock);
  if (!file_->reach.shared.empty()) admitting.lock();
  const bool is_new = is_kept && find_kept(file_->hash) != file_;
  std::map<std::filesystem::path, std::size_t> libraries;
  if (is_new) {
    if (BuildFiles others = kept_beside({file_}); !others.empty()) try_beside(std::move(others), file_);
    for (const std::filesystem::path path : file_->libraries) {
      if (!hash_when_loaded(path)) libraries[path.filename()] = hash_of_library(path);
    }
  }

  handle_ = dlopen(file_->reachable_path().c_str(), RTLD_NOW | RTLD_LOCAL | (is_kept ? RTLD_NODELETE : 0));
  // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc has one for each thread
  if (handle_ == nullptr) throw std::runtime_error(explain_link_error(dlerror()));
  dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&link_map_));
  const std::lock_guard guard(linked().mutex);
  if (is_new) linked().kept.push_back(file_);
  linked().libraries.merge(libraries);
}

Mapping::~Mapping() { dlclose(handle_); }

molt_module Mapping::descriptor() const { return descriptor_of(handle_); }

const void* library_at(void* address) noexcept {
  dl_find_object found{};
  return _dl_find_object(address, &found) == 0 ? found.dlfo_link_map : nullptr;
}

std::shared_ptr<const BuildFile> find_kept(std::uint64_t hash) {
  const std::lock_guard guard(linked().mutex);
  const auto found = std::ranges::find(linked().kept, hash, &BuildFile::hash);
  return found != linked().kept.end() ? *found : nullptr;
}

BuildFiles kept_beside(const BuildFiles& files) {
  std::set<std::string> shared;
  for (const auto& file : files) shared.insert(file->reach.shared.begin(), file->reach.shared.end());
  const auto is_shared = [&](const std::string& thing) { return shared.contains(thing); };
  BuildFiles found;
  const std::lock_guard guard(linked().mutex);
  std::ranges::copy_if(linked().kept, std::back_inserter(found),
                       [&](const auto& kept) { return std::ranges::any_of(kept->reach.shared, is_shared); });
  return found;
}

void check_libraries(const BuildFile& file) {
  for (const std::filesystem::path path : file.libraries) {
    const std::optional<std::size_t> loaded = hash_when_loaded(path);
    if (!loaded || *loaded == hash_of_library(path)) continue;
    throw std::runtime_error(
        fmt::format("its dependency {} has changed, and the node still has the old one loaded; link changing code "
                    "statically, or restart",
                    path.filename().string()));
  }
}

}  // namespace molt::host
