#include "node/watcher.hpp"

#include <sys/stat.h>

#include "loader/edit.hpp"
#include "upgrade/upgrade.hpp"

namespace molt::host {
namespace {

/// Changes whenever the file does.
std::string stamp_of(const std::filesystem::path& path) {
  struct stat file{};
  if (stat(path.c_str(), &file) != 0) return "none;";
  return fmt::format("{} {} {} {} {};", file.st_dev, file.st_ino, file.st_size, file.st_ctim.tv_sec,
                     file.st_ctim.tv_nsec);
}

}  // namespace

Watcher::Watcher(Loader& loader, Upgrader& upgrader, Log& log, Watch mode)
    : loader_(loader), upgrader_(upgrader), log_(log), mode_(mode) {
  poll(true);
  thread_ = std::jthread([this](const std::stop_token& stop) {
    pthread_setname_np(pthread_self(), "molt-watch");
    std::mutex mutex;
    std::condition_variable_any stopped;
    for (std::unique_lock lock(mutex);
         !stopped.wait_for(lock, stop, std::chrono::milliseconds(100), [&] { return stop.stop_requested(); });)
      poll(false);
  });
}

void Watcher::poll(bool first) {
  std::unordered_map<std::string, std::string> stamps;  // since scripts share most of their files
  const auto stamp_all = [&](const std::filesystem::path& file, const Seen& seen) {
    std::string all = stamp_of(file);
    for (const std::filesystem::path& input : seen.inputs) {
      const auto [known, is_new] = stamps.try_emplace(input);
      if (is_new) known->second = stamp_of(input);
      all += known->second;
    }
    return all;
  };
  for (const std::string& module : modules_in(loader_.folders())) {
    const std::filesystem::path file = locate_module(loader_.folders(), module);
    if (file.empty()) continue;
    Seen& seen = files_[module];
    const bool settled = stamp_all(file, seen) == seen.latest;
    if (!settled) {
      seen.inputs = inputs_of(file, loader_.lua());
      seen.latest = stamp_all(file, seen);
    }
    if (first) seen.handled = seen.latest;
    // A linker makes its output long before it writes to it.
    if (std::error_code gone; !is_script(file) && std::filesystem::file_size(file, gone) == 0) continue;
    // A change stays unhandled until the module is loaded, since a load that is under way may have the older file.
    if (settled && loader_.is_loaded(module) && std::exchange(seen.handled, seen.latest) != seen.latest) act(module);
  }
}

/// A build that changes a message changes the files of its senders and its handler, one after another.
void Watcher::upgrade(const std::string& module) {
  // One that has been upgraded by hand since may also have been rolled back.
  std::erase_if(awaiting_peers_, [&](const auto& entry) {
    return entry.first == module || entry.second != loader_.ensure_loaded(entry.first)->number;
  });
  const UpgradeReport alone = upgrader_.upgrade({.modules = {module}});
  const bool has_company = !awaiting_peers_.empty();
  if (alone.breaks_peers) awaiting_peers_[module] = loader_.ensure_loaded(module)->number;
  if (!has_company || (!alone.breaks_peers && !alone.succeeded())) return;
  UpgradeRequest together;
  for (const auto& [name, generation] : awaiting_peers_) together.modules.push_back(name);
  if (!upgrader_.upgrade(together).breaks_peers) awaiting_peers_.clear();
}

void Watcher::act(const std::string& module) try {
  if (mode_ == Watch::upgrade) return upgrade(module);
  Loader::Edit edit(loader_, module);
  if (!edit.reload()) return;
  log_(Level::info, "{}: new services get generation {} (build {:.12})", module, edit.current()->number,
       edit.current()->build_id);
} catch (const std::exception& error) {
  log_(Level::error, "{} keeps its old code: {}", module, error.what());
}

}  // namespace molt::host
