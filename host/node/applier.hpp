#pragma once

#include <mutex>

#include "admin/commands.hpp"
#include "config/node_file.hpp"

namespace molt::host {

class Loader;
class Placer;
class Supervisor;

/// The `apply` command: reads the node's file again, and makes the modules and services match it. Thread-safe.
class Applier {
 public:
  /// `file` is the one that the node starts with, and must outlive this.
  Applier(const NodeFile& file, Loader& loader, Placer& placer, Supervisor& supervisor, Log& log)
      : started_with_(file.settings()),
        loader_(loader),
        placer_(placer),
        supervisor_(supervisor),
        log_(log),
        applied_(file) {}

  Json apply(bool dry_run);
  /// The file as it was last applied. It does not wait for an apply that is under way.
  [[nodiscard]] NodeFile applied() const;

 private:
  const Settings& started_with_;
  Loader& loader_;
  Placer& placer_;
  Supervisor& supervisor_;
  Log& log_;

  std::mutex applying_;
  mutable std::mutex mutex_;
  /// It changes under both mutexes, so either is enough to read it.
  NodeFile applied_;
};

}  // namespace molt::host
