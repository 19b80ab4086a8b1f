#include "node/fixed_settings.hpp"

#include <molt/detail/script_build.hpp>
#include <random>

#include "config/node_file.hpp"
#include "schema/json.hpp"

namespace molt::host {
namespace {

using Flat = std::map<std::string, Json>;

/// Tables and their values alike, by dotted key.
void flatten(const Json& json, const std::string& key, Flat& flat) {
  flat[key] = json;
  if (!json.is_object()) return;
  for (const auto& [inner, value] : json.items()) flatten(value, key + "." + inner, flat);
}

Flat flat_settings(const Settings& settings, std::initializer_list<const char*> tables) {
  const Json all = decode_to_json(detail::encode(settings));
  Flat flat;
  for (const char* table : tables) flatten(all[table], table, flat);
  return flat;
}

}  // namespace

CoreOptions core_options(const Settings& settings) {
  const NodeSettings& node = settings.node;
  std::random_device entropy;
  CoreOptions options{.node_id = std::uniform_int_distribution<std::uint64_t>(std::uint64_t{1} << 60U)(entropy),
                      .node_name = node.name,
                      .workers = node.workers.value_or(1),
                      .tick = node.tick.count(),
                      .call_timeout = node.call_timeout.count(),
                      .max_message = node.max_message,
                      .policy = policy_of(node)};
  // Not [admin] or [cluster], which hold secrets.
  for (const auto& [key, value] : flat_settings(settings, {"node", "settings"}))
    options.settings[key] = encode_json(value, {.kind = "any"}, Source::command);
  options.settings[std::string(detail::node_start_setting)] =
      detail::encode(std::pair(read_clock(CLOCK_MONOTONIC), read_clock(CLOCK_REALTIME)));
  return options;
}

std::vector<std::string> keys_needing_restart(const Settings& running, const Settings& wanted) {
  const std::initializer_list<const char*> tables{"node", "admin", "metrics", "cluster", "settings", "entity", "lua"};
  Flat before = flat_settings(running, tables);
  Flat after = flat_settings(wanted, tables);
  for (const auto& [key, value] : after) before.try_emplace(key);
  std::vector<std::string> keys;
  for (const auto& [key, value] : before) {
    if (!value.is_object() && !after[key].is_object() && value != after[key]) keys.push_back(key);
  }
  return keys;
}

}  // namespace molt::host
