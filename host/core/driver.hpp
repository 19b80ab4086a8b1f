#pragma once

#include <memory>
#include <string>

#include "base/executor.hpp"
#include "base/parker.hpp"
#include "sched/runnable.hpp"

namespace molt::host {

class Scheduler;

/// What makes a core run. A node's driver has threads; the test kit's does everything on the test's own.
class Driver {
 public:
  virtual ~Driver() = default;

  /// Any thread: gives a service a turn soon. It must be neither ready nor running.
  virtual void ready(Runnable& service) = 0;
  /// If ready() only passes services on to a scheduler: that one, so that a message can do without the virtual call.
  virtual Scheduler* direct() noexcept { return nullptr; }
  /// In a turn: once this message is handled, the services that are ready on this worker go first.
  virtual void yield() {}
  /// Runs a module's blocking job away from the turns. False if too many of that module's are queued.
  virtual bool offload(const std::string& module, std::function<void()> job) = 0;
  /// For a thread that is not a worker: lets the node run until the parker is unparked, or the node's steady clock
  /// reaches the deadline.
  virtual void wait(Parker& parker, Nanos deadline) = 0;
  /// For a turn that has to wait for another process: other services have their turns all the same, for as long as
  /// the result lives.
  virtual std::shared_ptr<void> substitute() { return nullptr; }
};

}  // namespace molt::host
