// What passes between a node and the probe that rehearses its upgrade. The first request is the setup. Each of the
// others is RehearsalRequests, one after another and each a step, and its answer is an array of their outcomes.
#pragma once

#include <map>
#include <molt/value.hpp>
#include <set>

namespace molt::host {

inline constexpr const char* rehearsal_marker = "molt-rehearsal";

struct RehearsalSetup {
  std::uint64_t node_id = 0;
  std::int64_t steady = 0;
  std::int64_t wall = 0;
  std::map<std::string, std::string, std::less<>> settings;
  bool rollback = false;
  std::vector<std::string> drop;
};
MOLT_STRUCT(RehearsalSetup, node_id, steady, wall, settings, rollback, drop)

struct RehearsalRequest {
  std::uint64_t service = 0;
  /// Among the probe's files. With `from`, the image is as that build has it. Without, it is ready to be restored.
  std::optional<std::size_t> from;
  std::size_t to = 0;
  std::string config;
  std::uint32_t version = 0;
  std::string state;
};
MOLT_STRUCT(RehearsalRequest, service, from, to, config, version, state)

struct RehearsalOutcome {
  /// Empty if it went well.
  std::string error;
  /// As Crossing::Lost.
  std::set<std::string> lost;
};
MOLT_STRUCT(RehearsalOutcome, error, lost)

}  // namespace molt::host
