// The standard logger. Lines are written by an offloaded job, so a file or a pipe that blocks holds up no worker; while
// it does, a bounded number of lines wait, and the rest are counted.
#include <fmt/chrono.h>

#include <molt/detail/printable.hpp>
#include <molt/molt.hpp>
#include <nlohmann/json.hpp>

#include "log_file.hpp"

namespace {

using molt::logger::LogFile;

enum class Format : std::uint8_t { text, json };
MOLT_ENUM(Format, text, json)

struct LoggerConfig {
  /// Empty for stderr.
  std::string file;
  Format format = Format::text;
};
MOLT_STRUCT(LoggerConfig, file, format)

struct Logger : molt::Service {
  static constexpr std::size_t most_waiting = std::size_t{8} << 20U;

  LoggerConfig config;
  struct {
    std::shared_ptr<LogFile> file;
    std::string waiting;
    std::uint64_t dropped = 0;
    bool writing = false;
    bool failing = false;
  } transient;

  void start() { transient.file = std::make_shared<LogFile>(config.file); }
  void resume() { start(); }
  void reconfigure(const LoggerConfig& /*before*/) { start(); }
  void on(molt::ReopenLog /*message*/) { start(); }

  void on(const molt::LogRecord& record) {
    if (transient.waiting.size() > most_waiting) return drop(1);
    append(record);
    if (!std::exchange(transient.writing, true)) fork(write_waiting());
  }

 private:
  void drop(std::uint64_t lines) {
    transient.dropped += lines;
    add_metric("logger_dropped_lines_total", static_cast<double>(lines));
  }

  void append(const molt::LogRecord& record) {
    using molt::detail::printable;
    const auto milliseconds =
        std::chrono::duration_cast<std::chrono::milliseconds>(record.time.time_since_epoch()).count();
    const std::string time = fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(milliseconds / 1000), milliseconds % 1000);
    const auto level = molt::Value::of(record.level).as<std::string>();
    const auto out = std::back_inserter(transient.waiting);
    if (config.format == Format::text)
      return static_cast<void>(
          fmt::format_to(out, "{} {:<5} [{}] {}\n", time, level, printable(record.source), printable(record.text)));
    const auto quote = [](const std::string& text) {
      return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
    };
    fmt::format_to(out, "{{\"time\":\"{}\",\"level\":\"{}\",\"source\":{},\"text\":{}}}\n", time, level,
                   quote(record.source), quote(record.text));
  }

  molt::Task<> write_waiting() {
    while (!transient.waiting.empty()) {
      const LogFile::Failure failure = co_await offload(
          [file = transient.file, batch = std::exchange(transient.waiting, {})] { return file->write(batch); });
      const bool was_failing = std::exchange(transient.failing, failure.lines != 0);
      if (transient.failing) drop(failure.lines);
      if (transient.failing && !was_failing) log(molt::Level::error, "cannot write the log: {}", failure.cause);
      if (transient.dropped == 0 || transient.failing) continue;
      append({wall_now(), molt::Level::warn, "logger",
              fmt::format("{} log lines were dropped: the output was blocked or failing",
                          std::exchange(transient.dropped, 0))});
    }
    transient.writing = false;
  }
};

}  // namespace

MOLT_MODULE(logger, Logger, molt::LogRecord, molt::ReopenLog)
