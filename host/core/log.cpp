#include "core/log.hpp"

#include <molt/detail/printable.hpp>

#include "base/stderr.hpp"
#include "core/router.hpp"

namespace molt::host {

void Log::write(Level level, ServiceId source, std::string_view text) {
  if (level >= this->level()) write_always(level, source, text);
}

void Log::write_always(Level level, ServiceId source, std::string_view text) {
  LogRecord record{std::chrono::system_clock::time_point(std::chrono::nanoseconds(clock_.wall())), level,
                   source != 0 ? router_.label(source) : "molt", std::string(text.substr(0, longest_text))};
  const ServiceId logger = router_.resolve("logger");
  const auto post = [&] {
    return router_.post(logger, {.type = detail::type_of<LogRecord>()}, detail::encode(record)).status;
  };
  // What a logger says of itself must not come back to it, or one that fails on each line would never stop.
  const molt_status status = logger == source || logger == 0 ? MOLT_NO_SERVICE : post();
  if (status == MOLT_MAILBOX_FULL) {
    ++dropped_;
    ++unreported_;
  } else if (status != MOLT_OK) {
    write_to_stderr(level, record.source, record.text);
  } else if (unreported_ != 0 && has_caught_up(logger)) {
    const std::uint64_t count = unreported_.exchange(0);
    record = {record.time, Level::warn, "molt",
              fmt::format("{} log lines were dropped: the logger fell behind", count)};
    if (count != 0 && post() != MOLT_OK) unreported_ += count;
  }
}

bool Log::has_caught_up(ServiceId logger) const {
  const std::optional<Snapshot> seen = router_.find({router_.address_of(logger), {}});
  return seen && seen->depth < 16;
}

void Log::write_to_stderr(Level level, std::string_view source, std::string_view text) {
  const std::string_view word = detail::Codec<Level>::enumerators[static_cast<std::size_t>(level)].first;
  write_stderr(fmt::format("{:<5} [{}] {}\n", word, detail::printable(source), detail::printable(text)));
}

}  // namespace molt::host
