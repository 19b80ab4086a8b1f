// The first part of a report takes no lock and allocates nothing, since the heap may be what is broken. Only then are
// function names looked up, under an alarm in case that hangs.
#include "node/crash.hpp"

#include <execinfo.h>
#include <fcntl.h>
#include <unistd.h>

#include <csignal>

#include "base/signals.hpp"
#include "base/stderr.hpp"
#include "core/core.hpp"
#include "loader/loader.hpp"
#include "node/stack.hpp"
#include "sched/scheduler.hpp"

namespace molt::host {
namespace {

std::array<char, PATH_MAX> report_path{};
std::atomic<int> fatal_signal{0};
/// Null when there is no node, or a build has been blamed.
std::atomic<const Loader*> loader_to_tell{nullptr};
/// What the process exits with, once its node has stopped.
std::atomic<int> final_status{0};

Service* running_service() {
  const Scheduler::Worker* worker = Scheduler::this_worker();
  Service* service = worker != nullptr ? static_cast<Service*>(worker->running.load()) : Service::offloading;
  return service != nullptr && service->generation() ? service : nullptr;
}

void blame_build(const Stack& stack) {
  const Loader* loader = loader_to_tell.exchange(nullptr);
  const Service* service = running_service();
  if (loader == nullptr) return;
  loader->blame(
      std::span(stack.frames).first(static_cast<std::size_t>(stack.size)),
      service != nullptr && !service->instance().is_isolated() ? service->generation().shared().get() : nullptr);
}

Stack own_stack() {
  Stack stack;
  stack.size = backtrace(stack.frames.data(), static_cast<int>(stack.frames.size()));
  return stack;
}

[[noreturn]] void end_all_the_same(int /*signal*/) {
  write_stderr("warn [molt] the node had stopped, when a module's static destructor or thread crashed or hung\n");
  _exit(final_status);
}

[[noreturn]] void die(int /*signal*/) {
  std::signal(fatal_signal, SIG_DFL);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, fatal_signal);
  pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  raise(fatal_signal);
  _exit(128 + fatal_signal);
}

void report_crash(int signal, siginfo_t* info, void* /*context*/) {
  static constinit thread_local bool reporting = false;
  if (std::exchange(reporting, true)) {  // the stack could not be read
    blame_build({});
    die(signal);
  }
  for (int none = 0; !fatal_signal.compare_exchange_strong(none, signal); none = 0) pause();  // another thread is at it
  std::signal(SIGALRM, die);
  alarm(15);

  const int report = open(report_path.data(), O_CREAT | O_WRONLY | O_CLOEXEC, 0600);
  const auto say = [&]<class... Args>(fmt::format_string<Args...> format, Args&&... args) {
    std::array<char, 1024> line{};
    const std::size_t size =
        std::min(line.size(), fmt::format_to_n(line.data(), line.size(), format, std::forward<Args>(args)...).size);
    static_cast<void>(write(report, line.data(), size) < 0);
    write_stderr({line.data(), size});
  };
  say("molt has crashed: SIG{} at address {}\n", sigabbrev_np(signal), info->si_code > 0 ? info->si_addr : nullptr);
  if (Service* service = running_service()) {
    const Generation& code = *service->generation().shared();
    const char* message =
        Scheduler::this_worker() != nullptr ? code.message_name(service->stats().handling.get()) : "an offloaded job";
    std::array<char, 129> name{};
    service->core().names.copy_first_of(service->id(), name);
    say("service: {} :{:x}.{:x}\nmessage: {}\nmodule: {} generation {}\nbuild id: {}\n", name.data(),
        service->address().node, service->id(),
        message != nullptr ? message : "none (a coroutine or a lifecycle function)", code.module, code.number,
        code.build_id);
  } else {
    say("service: none on this thread\n");
  }
  const Stack stack = own_stack();
  blame_build(stack);
  say("report: {}\nstack:\n", report_path.data());
  for (const int output : {report, STDERR_FILENO}) backtrace_symbols_fd(stack.frames.data(), stack.size, output);
  say("with names:\n");
  for (const std::string& line : describe_stack(stack)) say("{}\n", line);
  die(signal);
}

}  // namespace

CrashReports::CrashReports(const std::filesystem::path& file, const Loader& loader) {
  file.string().copy(report_path.data(), report_path.size() - 1);
  loader_to_tell = &loader;
  own_stack();  // the first call loads the unwinder, which a signal handler must not
  prepare_thread_for_crash();
  handle_fatal_signals(report_crash);
  std::atexit([] { blame_build(own_stack()); });  // to a player, a module's exit() is a crash too
}

CrashReports::~CrashReports() { loader_to_tell = nullptr; }

void keep_exit_status(int status) {
  final_status = status;
  handle_fatal_signals([](int number, siginfo_t* /*info*/, void* /*context*/) { end_all_the_same(number); });
  std::signal(SIGALRM, end_all_the_same);
  alarm(3);
  std::fflush(nullptr);
}

}  // namespace molt::host
