#pragma once

#include "base/string_map.hpp"
#include "core/service/policy.hpp"

namespace molt::host {

struct CoreOptions {
  /// The first half of every address on this node. Not 0.
  std::uint64_t node_id = 1;
  std::string node_name = "molt";
  /// The driver has the threads.
  unsigned workers = 1;
  /// The resolution of timers.
  Nanos tick = nanos(std::chrono::milliseconds(1));
  Nanos call_timeout = nanos(std::chrono::seconds(10));
  std::size_t max_message = std::size_t{16} << 20U;
  Policy policy;
  /// What molt_host::setting gives out, encoded, by dotted key.
  StringMap<std::string> settings;

  /// A timeout as a module gives it, which may be MOLT_DEFAULT_TIMEOUT.
  [[nodiscard]] Nanos timeout(Nanos given) const noexcept { return given < 0 ? call_timeout : given; }
};

}  // namespace molt::host
