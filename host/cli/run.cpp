// `molt run`: what belongs to the process and not to its node.
#include <sys/resource.h>
#include <systemd/sd-daemon.h>

#include <csignal>

#include "cli/cli.hpp"
#include "node/crash.hpp"
#include "node/node.hpp"

namespace molt::cli {
namespace {

using host::Log;

/// Blocked on every thread, and taken by one, so that no handler interrupts a service.
sigset_t block_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int each : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&signals, each);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

class SignalThread {
 public:
  SignalThread(host::Node& node, sigset_t signals) : thread_([this, &node, signals] { take_signals(node, signals); }) {}
  SignalThread(const SignalThread&) = delete;
  SignalThread& operator=(const SignalThread&) = delete;
  ~SignalThread() {
    done_ = true;
    pthread_kill(thread_.native_handle(), SIGHUP);
    thread_.join();
  }

 private:
  void take_signals(host::Node& node, sigset_t signals) {
    bool stopping = false;
    for (int signal = 0; sigwait(&signals, &signal) == 0 && !done_;) {
      if (signal == SIGHUP) {
        node.core().router.route({{}, detail::to_abi("logger")}, {.type = detail::type_of<ReopenLog>()},
                                 detail::encode(ReopenLog{}));
      } else if (!std::exchange(stopping, true)) {
        node.request_stop();
      } else {
        Log::write_to_stderr(Level::error, "molt", "a second signal: ending at once");
        _exit(128 + signal);
      }
    }
  }

  std::atomic<bool> done_{false};
  std::thread thread_;
};

/// The usual soft limit of 1,024 is far too few for a server.
void raise_descriptor_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

int run(const std::string& config) {
  const sigset_t signals = block_signals();
  raise_descriptor_limit();
  host::NodeFile file(config);
  std::filesystem::current_path(file.path().parent_path());  // for the relative paths in services' configs
  host::Node node(std::move(file));
  host::report_crashes_to(node.run_dir().crash_report());

  std::string failure;
  {
    const SignalThread signal_thread(node, signals);
    try {
      node.start();
      sd_notify(0, "READY=1");
      failure = node.wait();
    } catch (const std::exception& error) {
      failure = error.what();
    }
    sd_notify(0, "STOPPING=1");
    const host::Stopped stopped = node.shut_down();
    if (failure.empty()) failure = stopped.failure();
    if (!failure.empty()) Log::write_to_stderr(Level::error, "molt", failure);
    // Code that will not return cannot be waited for.
    if (!stopped.late.empty() || !node.core().launcher.kill_all(host::nanos(std::chrono::seconds(2)))) {
      if (failure.empty()) Log::write_to_stderr(Level::error, "molt", "a handler or an offloaded job has not returned");
      _exit(failed);
    }
  }
  return failure.empty() ? 0 : failed;
}

}  // namespace molt::cli
