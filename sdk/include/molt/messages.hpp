// The messages that the node itself sends.
#pragma once

#include <molt/value.hpp>

namespace molt {

/// A watched service has ended.
struct Exited {
  Address service;
  /// The name that it was watched by, if it was.
  std::string name;
  /// Empty after an orderly end. Otherwise "killed", "no_service", "unreachable" or what went wrong.
  std::string failure;
};
MOLT_MESSAGE(Exited, service, name, failure)

enum class Level : std::uint8_t {
  debug = MOLT_LOG_DEBUG,
  info = MOLT_LOG_INFO,
  warn = MOLT_LOG_WARN,
  error = MOLT_LOG_ERROR
};
MOLT_ENUM(Level, debug, info, warn, error)

/// One line for the service named "logger".
struct LogRecord {
  std::chrono::system_clock::time_point time;
  Level level = Level::info;
  /// A service's name, its module and address if it has none, or "molt" for the node.
  std::string source;
  std::string text;
};
MOLT_MESSAGE(LogRecord, time, level, source, text)

/// Sent to the logger on SIGHUP.
struct ReopenLog {};
MOLT_MESSAGE(ReopenLog)

namespace detail {

/// One entry of what molt_module::tasks writes.
struct TaskReport {
  std::string handler;
  std::string waits_on;
  std::string where;
  std::chrono::nanoseconds waited{};
};
MOLT_STRUCT(TaskReport, handler, waits_on, where, waited)

}  // namespace detail
}  // namespace molt
