#pragma once

#include <atomic>
#include <map>
#include <thread>

#include "config/settings.hpp"
#include "core/files.hpp"

namespace molt::host {

class Core;
class Loader;

/// Reloads or upgrades a loaded module when its file changes.
///
/// It compares what stat() says a few times a second. Unlike inotify, that also sees a symlink switched anywhere
/// along the path, and a folder that is replaced whole. It acts once a file has stayed the same for two looks, and
/// once for each state of the file: so a broken build is logged once, and a rollback stands until the next change.
class Watcher {
 public:
  Watcher(Core& core, Loader& loader, Watch mode);

 private:
  struct Seen {
    std::string handled;
    std::string latest;
  };

  void look(bool first);
  void act(const std::string& module);

  Core& core_;
  Loader& loader_;
  Watch mode_;
  std::map<std::string, Seen> files_;
  std::jthread thread_;
};

}  // namespace molt::host
