#pragma once

#include <atomic>
#include <chrono>
#include <thread>

namespace molt::host {
class Node;
}

namespace molt::cli {

/// From now on SIGINT, SIGTERM and SIGHUP wait for a SignalThread. A second of the first two ends the process at once.
void catch_signals();

/// Ends the process with a failure after this time, whatever its threads are stuck in.
void exit_within(std::chrono::nanoseconds time);

/// Acts on the signals that have been caught.
class SignalThread {
 public:
  explicit SignalThread(host::Node& node);
  SignalThread(const SignalThread&) = delete;
  SignalThread& operator=(const SignalThread&) = delete;
  ~SignalThread();

 private:
  void run(host::Node& node);

  std::atomic<bool> done_{false};
  std::thread thread_;
};

}  // namespace molt::cli
