#include "node/watcher.hpp"

#include <sys/stat.h>

#include "loader/edit.hpp"
#include "upgrade/upgrade.hpp"

namespace molt::host {
namespace {

/// Changes whenever the file that a load would read does.
std::string stamp_of(const Folders& folders, const std::string& module) {
  for (const std::filesystem::path& folder : folders) {
    struct stat file{};
    if (stat((folder / (module + ".so")).c_str(), &file) != 0) continue;
    return fmt::format("{} {} {} {} {}", file.st_dev, file.st_ino, file.st_size, file.st_ctim.tv_sec,
                       file.st_ctim.tv_nsec);
  }
  return {};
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
  for (const std::string& module : modules_in(loader_.folders())) {
    const std::string stamp = stamp_of(loader_.folders(), module);
    Seen& seen = files_[module];
    const bool settled = std::exchange(seen.latest, stamp) == stamp;
    if (first) seen.handled = stamp;
    // A change stays unhandled until the module is loaded, since a load that is under way may have the older file.
    if (settled && !stamp.empty() && loader_.is_loaded(module) && std::exchange(seen.handled, stamp) != stamp)
      act(module);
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
