#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "base/thread_pool.hpp"

namespace molt::host {

class BuildFile;
class Clock;
class Driver;
class Loader;
class Log;
class MessageNames;
class Process;
class Router;

/// Gives each of a loader's generations its Isolation, and owns the threads that those need. It has none until a
/// generation is first run isolated. Thread-safe.
class Isolator {
 public:
  struct Parts {
    Loader& loader;
    Router& router;
    Driver& driver;
    const Clock& clock;
    Log& log;
    const MessageNames& message_names;
  };

  /// Before anything is loaded. `reporter` looks up the stacks of crashes, which is slow.
  Isolator(const Parts& parts, std::unique_ptr<Executor> reporter);
  Isolator(const Isolator&) = delete;
  Isolator& operator=(const Isolator&) = delete;
  ~Isolator() { stop(); }

  /// Once no service is left: ends the children, and waits for them.
  void stop();

 private:
  class OfGeneration;

  /// Starts the child.
  void keep(const std::shared_ptr<Process>& process, const std::shared_ptr<const BuildFile>& file);

  const Parts parts_;
  const std::unique_ptr<Executor> reporter_;
  /// One for each child.
  ThreadPool keepers_{"molt-keeper", 65'536, 65'536};
  std::mutex mutex_;
  std::vector<std::weak_ptr<Process>> processes_;
};

}  // namespace molt::host
