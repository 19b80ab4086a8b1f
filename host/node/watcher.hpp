#pragma once

#include <map>
#include <thread>

#include "base/files.hpp"
#include "config/settings.hpp"

namespace molt::host {

class Loader;
class Log;
class Upgrader;

/// Reloads or upgrades a loaded module when its file changes, or one that its script requires.
///
/// It compares what stat() says a few times a second. Unlike inotify, that also sees a symlink switched anywhere
/// along the path, and a folder that is replaced whole. It acts once a file has stayed the same for two polls, and
/// once for each state of the file: so a broken build is logged once, and a rollback stands until the next change.
class Watcher {
 public:
  Watcher(Loader& loader, Upgrader& upgrader, Log& log, Watch mode);

 private:
  struct Seen {
    std::vector<std::filesystem::path> inputs;
    std::string handled;
    std::string latest;
  };

  void poll(bool first);
  void act(const std::string& module);
  void upgrade(const std::string& module);

  Loader& loader_;
  Upgrader& upgrader_;
  Log& log_;
  Watch mode_;
  std::map<std::string, Seen> files_;
  /// Those whose latest file was refused, since it does not fit another module; with their generations then.
  std::map<std::string, std::uint32_t> awaiting_peers_;
  std::jthread thread_;
};

}  // namespace molt::host
