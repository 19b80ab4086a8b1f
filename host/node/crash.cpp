// The first part of a report takes no lock and allocates nothing, since the heap may be what is broken. Only then are
// function names looked up, under an alarm in case that hangs.
#include "node/crash.hpp"

#include <execinfo.h>
#include <fcntl.h>
#include <unistd.h>

#include <csignal>

#include "base/stderr.hpp"
#include "core/core.hpp"
#include "node/stack.hpp"
#include "sched/scheduler.hpp"

namespace molt::host {
namespace {

std::array<char, PATH_MAX> report_path{};
std::atomic<int> fatal_signal{0};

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
  if (std::exchange(reporting, true)) die(signal);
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
  const Scheduler::Worker* worker = Scheduler::this_worker();
  Service* service = worker != nullptr ? static_cast<Service*>(worker->running.load()) : Service::offloading;
  if (service != nullptr && service->generation()) {
    const Generation& code = *service->generation().shared();
    const char* message = worker != nullptr ? code.message_name(service->stats().handling.get()) : "an offloaded job";
    std::array<char, 129> name{};
    service->core().names.copy_first_of(service->id(), name);
    say("service: {} :{:x}.{:x}\nmessage: {}\nmodule: {} generation {}\nbuild id: {}\n", name.data(),
        service->address().node, service->id(),
        message != nullptr ? message : "none (a coroutine or a lifecycle function)", code.module, code.number,
        code.build_id);
  } else {
    say("service: none on this thread\n");
  }
  Stack stack;
  stack.size = backtrace(stack.frames.data(), static_cast<int>(stack.frames.size()));
  say("report: {}\nstack:\n", report_path.data());
  for (const int output : {report, STDERR_FILENO}) backtrace_symbols_fd(stack.frames.data(), stack.size, output);
  say("with names:\n");
  for (const std::string& line : describe_stack(stack)) say("{}\n", line);
  die(signal);
}

}  // namespace

void report_crashes_to(const std::filesystem::path& file) {
  file.string().copy(report_path.data(), report_path.size() - 1);
  backtrace(Stack().frames.data(), 1);  // the first call loads the unwinder, which a signal handler must not
  prepare_thread_for_crash();
  struct sigaction action{};
  action.sa_sigaction = report_crash;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;
  for (const int fatal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP}) sigaction(fatal, &action, nullptr);
}

void prepare_thread_for_crash() {
  struct SignalStack {
    SignalStack() {
      const stack_t own{memory.get(), 0, size};
      sigaltstack(&own, &before);
    }
    SignalStack(const SignalStack&) = delete;
    SignalStack& operator=(const SignalStack&) = delete;
    ~SignalStack() { sigaltstack(&before, nullptr); }

    std::size_t size = std::size_t{256} * 1024;
    std::unique_ptr<char[]> memory = std::make_unique_for_overwrite<char[]>(size);
    stack_t before{};
  };
  static thread_local const SignalStack stack;
}

}  // namespace molt::host
