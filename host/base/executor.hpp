#pragma once

#include <functional>

namespace molt::host {

/// Where work that blocks is run.
class Executor {
 public:
  virtual ~Executor() = default;

  /// False if too much is queued, no thread can be started, or the executor has stopped.
  virtual bool submit(std::function<void()> work) = 0;
  /// Finishes what is queued, and takes no more.
  virtual void stop() = 0;
};

}  // namespace molt::host
