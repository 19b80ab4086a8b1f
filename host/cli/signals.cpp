#include "cli/signals.hpp"

#include <semaphore.h>

#include "base/signals.hpp"
#include "base/stderr.hpp"
#include "cli/cli.hpp"
#include "node/node.hpp"

namespace molt::cli {
namespace {

constexpr std::array caught_signals{SIGINT, SIGTERM, SIGHUP};

sem_t signal_came;
std::atomic<bool> stop_wanted{false};
std::atomic<bool> reopen_wanted{false};

/// The kernel prefers the main thread for this, and so it seldom interrupts a service.
void note_signal(int number) {
  if (number == SIGHUP) {
    reopen_wanted = true;
  } else if (stop_wanted.exchange(true)) {
    host::write_stderr("error [molt] a second signal: ending at once\n");
    _exit(128 + number);
  }
  sem_post(&signal_came);
}

}  // namespace

void catch_signals() {
  sem_init(&signal_came, 0, 0);
  for (const int number : caught_signals) host::handle_signal(number, note_signal);
  sigset_t none;
  sigemptyset(&none);
  pthread_sigmask(SIG_SETMASK, &none, nullptr);
  // For a child that a module forks, and that runs no other program.
  pthread_atfork(nullptr, nullptr, [] {
    for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGXFSZ}) std::signal(number, SIG_DFL);
  });
}

void exit_within(std::chrono::nanoseconds time) {
  host::handle_signal(SIGALRM, [](int /*number*/) {
    host::write_stderr("error [molt] the node has not ended in time\n");
    _exit(failed);
  });
  alarm(static_cast<unsigned>(std::min<std::int64_t>(std::chrono::ceil<std::chrono::seconds>(time).count(), INT_MAX)));
}

SignalThread::SignalThread(host::Node& node) : thread_([this, &node] { run(node); }) {}

SignalThread::~SignalThread() {
  done_ = true;
  sem_post(&signal_came);
  thread_.join();
}

void SignalThread::run(host::Node& node) {
  while (!done_) {
    sem_wait(&signal_came);
    if (stop_wanted) node.request_stop();
    if (reopen_wanted.exchange(false)) {
      node.core().router.route({{}, detail::to_abi("logger")}, {.type = detail::type_of<ReopenLog>()},
                               detail::encode(ReopenLog{}));
    }
  }
}

}  // namespace molt::cli
