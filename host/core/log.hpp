#pragma once

#include <atomic>
#include <molt/messages.hpp>

#include "base/clock.hpp"
#include "core/service/message.hpp"

namespace molt::host {

class Router;

/// The way to the service named "logger", or to stderr while there is none. Thread-safe.
class Log {
 public:
  static constexpr std::size_t longest_text = std::size_t{64} * 1024;

  Log(Router& router, const Clock& clock) noexcept : router_(router), clock_(clock) {}

  [[nodiscard]] Level level() const noexcept { return level_.load(std::memory_order_relaxed); }
  void set_level(Level level) noexcept { level_.store(level, std::memory_order_relaxed); }

  /// `source` is 0 for the node itself.
  void write(Level level, ServiceId source, std::string_view text);
  /// Whatever the level: for what an operator has asked to see.
  void write_always(Level level, ServiceId source, std::string_view text);
  /// For when the logger cannot be counted on to have a turn.
  static void write_to_stderr(Level level, std::string_view source, std::string_view text);

  template <class... Args>
  void operator()(Level level, fmt::format_string<Args...> format, Args&&... args) {
    if (level >= this->level()) write(level, 0, fmt::format(format, std::forward<Args>(args)...));
  }

  /// Lines that the logger's mailbox had no room for.
  [[nodiscard]] std::uint64_t dropped() const noexcept { return dropped_; }

 private:
  [[nodiscard]] bool has_caught_up(ServiceId logger) const;

  Router& router_;
  const Clock& clock_;
  std::atomic<Level> level_{Level::info};
  std::atomic<std::uint64_t> dropped_{0};
  std::atomic<std::uint64_t> unreported_{0};
};

}  // namespace molt::host
