#pragma once

#include <csignal>

namespace molt::host {

/// A program that a module starts inherits which signals are ignored or blocked, but no handler. So the node takes
/// every signal with a handler, even one that it has no use for.
inline void handle_signal(int number, void (*handler)(int) = [](int /*number*/) {}) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  sigaction(number, &action, nullptr);
}

}  // namespace molt::host
