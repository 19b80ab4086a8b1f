// `molt run`: what belongs to the process and not to its node.
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/files.hpp"
#include "cli/cli.hpp"
#include "cli/signals.hpp"
#include "node/crash.hpp"
#include "node/memory_trimmer.hpp"
#include "node/node.hpp"

namespace molt::cli {
namespace {

using host::Log;

/// On top of shutdown_timeout: for the log, for the sockets' last bytes, and for threads to end.
constexpr std::chrono::seconds time_to_clean_up{10};

/// Tells systemd how the node is doing. sd_notify() needs NOTIFY_SOCKET to stay in the environment, where a module's
/// child would find it, and speak for the node.
class Systemd {
 public:
  /// Before there is a second thread.
  Systemd() {
    if (const char* given = std::getenv("NOTIFY_SOCKET")) socket_ = given;  // NOLINT(concurrency-mt-unsafe)
    unsetenv("NOTIFY_SOCKET");                                              // NOLINT(concurrency-mt-unsafe)
    if (socket_.starts_with('@')) socket_[0] = '\0';
  }

  void notify(std::string_view state) const {
    if (socket_.empty()) return;
    sockaddr_un to{.sun_family = AF_UNIX};
    const std::size_t size = offsetof(sockaddr_un, sun_path) + socket_.copy(to.sun_path, sizeof to.sun_path);
    sendto(host::Descriptor(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)).get(), state.data(), state.size(), 0,
           reinterpret_cast<const sockaddr*>(&to), static_cast<socklen_t>(size));
  }

 private:
  std::string socket_;
};

/// The usual soft limit of 1,024 is far too few for a server.
void raise_descriptor_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

int run_node(const std::string& config) {
  catch_signals();
  const Systemd systemd;
  raise_descriptor_limit();
  host::NodeFile file(config);
  std::filesystem::current_path(file.path().parent_path());  // for the relative paths in services' configs
  host::Node node(std::move(file));
  const host::CrashReports crash_reports(node.run_dir().crash_report(), node.loader());

  std::string failure;
  {
    const SignalThread signal_thread(node);
    const host::MemoryTrimmer trimmer(node.core().services);
    try {
      node.start();
      systemd.notify("READY=1");
      failure = node.wait();
    } catch (const std::exception& error) {
      failure = error.what();
    }
    exit_within(std::min<std::chrono::nanoseconds>(node.settings().node.shutdown_timeout, std::chrono::years(1)) +
                time_to_clean_up);
    systemd.notify("STOPPING=1");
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

}  // namespace

int run(const std::string& config) {
  const int status = run_node(config);
  host::keep_exit_status(status);
  return status;
}

}  // namespace molt::cli
