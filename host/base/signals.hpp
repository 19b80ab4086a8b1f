#pragma once

#include <csignal>
#include <memory>

namespace molt::host {

/// A program that a module starts inherits which signals are ignored or blocked, but no handler. So the node takes
/// every signal with a handler, even one that it has no use for.
inline void handle_signal(int number, void (*handler)(int) = [](int /*number*/) {}) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  sigaction(number, &action, nullptr);
}

/// For the signals of a crash. The handler runs on the thread's stack from prepare_thread_for_crash(), if it has one.
inline void handle_fatal_signals(void (*handler)(int, siginfo_t*, void*)) {
  struct sigaction action{};
  action.sa_sigaction = handler;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;
  for (const int fatal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP}) sigaction(fatal, &action, nullptr);
}

/// Gives this thread a stack for a crash report, since its own may be what has overflowed.
inline void prepare_thread_for_crash() {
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
