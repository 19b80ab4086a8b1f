#pragma once

#include <thread>
#include <vector>

#include "base/thread_pool.hpp"
#include "core/service/message.hpp"
#include "sched/scheduler.hpp"

namespace molt::host {

class Log;
class MessageNames;
class Router;
class ServiceTable;
struct Snapshot;

/// Samples what each worker is running, now and then. That gives services their busy time without a clock being read
/// for each message, and shows a handler that does not return.
class Monitor {
 public:
  Monitor(Scheduler& scheduler, const ServiceTable& services, const Router& router, const MessageNames& message_names,
          Log& log, Nanos stall_after);

  [[nodiscard]] bool every_worker_is_stalled() const noexcept { return all_stalled_; }
  [[nodiscard]] std::uint64_t stalls() const noexcept { return stalls_; }
  /// How long the handler that this service is in has been seen running; or 0.
  [[nodiscard]] Nanos time_in_handler(ServiceId service) const;

 private:
  /// What one worker was last seen doing.
  struct Sample {
    ServiceId service = 0;
    std::uint64_t turns = 0;
    std::uint64_t messages = 0;
    Nanos since = 0;
    /// How long it has to go on before the next warning. It doubles.
    Nanos warn_after = 0;
    bool stalled = false;
  };

  void run(const std::stop_token& stop);
  /// Whether any worker has done anything since the last sample.
  bool sample(Nanos weight);
  void warn(Scheduler::Worker& worker, const Snapshot& service, Nanos duration);

  Scheduler& scheduler_;
  const ServiceTable& services_;
  const Router& router_;
  const MessageNames& message_names_;
  Log& log_;
  const Nanos stall_after_;
  mutable std::mutex mutex_;
  std::vector<Sample> samples_;
  std::atomic<std::uint64_t> stalls_{0};
  std::atomic<bool> all_stalled_{false};
  std::atomic<bool> all_stuck_{false};
  /// Turning a stack into text takes far longer than a sample.
  ThreadPool describer_{"molt-stacks", 1, 4};
  std::jthread thread_;
};

}  // namespace molt::host
