#pragma once

#include <thread>
#include <vector>

#include "core/scheduler.hpp"
#include "core/thread_pool.hpp"

namespace molt::host {

class Core;
struct Snapshot;

/// Looks at what each worker is running, now and then. That gives services their busy time without a clock being read
/// for each message, and shows a handler that does not return.
class Monitor {
 public:
  Monitor(Core& core, Nanos stall_after);

  [[nodiscard]] bool every_worker_is_stalled() const noexcept { return all_stalled_; }
  [[nodiscard]] std::uint64_t stalls() const noexcept { return stalls_; }

 private:
  /// What one worker was last seen doing.
  struct Sighting {
    std::uint64_t turns = 0;
    std::uint64_t messages = 0;
    Nanos since = 0;
    /// How long it has to go on before the next warning. It doubles.
    Nanos warn_after = 0;
    bool stalled = false;
  };

  void run(const std::stop_token& stop);
  /// Whether any worker has done anything since the last look.
  bool look(Nanos weight);
  void warn(Scheduler::Worker& worker, const Snapshot& service, Nanos duration);

  Core& core_;
  const Nanos stall_after_;
  std::vector<Sighting> sightings_;
  std::atomic<std::uint64_t> stalls_{0};
  std::atomic<bool> all_stalled_{false};
  std::atomic<bool> all_stuck_{false};
  /// Turning a stack into text takes far longer than a look.
  ThreadPool describer_{"molt-stacks", 1, 4};
  std::jthread thread_;
};

}  // namespace molt::host
