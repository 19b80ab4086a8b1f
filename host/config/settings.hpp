// A node's file, typed. Each member is a key, and its initialiser the default; docs/configuration.md explains them.
#pragma once

#include <filesystem>
#include <map>
#include <molt/messages.hpp>

#include "config/cluster_settings.hpp"
#include "config/entity_options.hpp"
#include "core/service/policy.hpp"

namespace molt::host {

class Document;

using std::chrono::nanoseconds;

enum class Watch : std::uint8_t { off, reload, upgrade };
MOLT_ENUM(Watch, off, reload, upgrade)

struct NodeSettings {
  std::string name = "molt";
  std::optional<std::uint32_t> workers;
  std::vector<std::string> modules{"modules"};
  std::string run_dir = "run";
  Watch watch = Watch::off;
  nanoseconds tick = std::chrono::milliseconds(1);
  nanoseconds call_timeout = std::chrono::seconds(10);
  nanoseconds start_timeout{Policy().start_timeout};
  nanoseconds stop_timeout{Policy().stop_timeout};
  nanoseconds shutdown_timeout = std::chrono::seconds(30);
  nanoseconds stall_after = std::chrono::seconds(1);
  std::uint32_t max_message = 16U << 20U;
  std::uint64_t mailbox_messages = Policy().mailbox_messages;
  std::uint64_t mailbox_bytes = Policy().mailbox_bytes;
  std::uint32_t max_in_flight = Policy().max_in_flight;
  std::uint32_t offload_threads = 8;
  std::uint32_t socket_threads = 1;
  std::string entity_store = EntityOptions().store;
  std::uint64_t max_entities = EntityOptions().max_entities;
  std::uint64_t max_posts = EntityOptions().max_posts;
};
MOLT_STRUCT(NodeSettings, name, workers, modules, run_dir, watch, tick, call_timeout, start_timeout, stop_timeout,
            shutdown_timeout, stall_after, max_message, mailbox_messages, mailbox_bytes, max_in_flight, offload_threads,
            socket_threads, entity_store, max_entities, max_posts)

struct AdminSettings {
  std::string socket;
  std::string listen;
  std::string token;
  std::string certificate;
  std::string key;
};
MOLT_STRUCT(AdminSettings, socket, listen, token, certificate, key)

struct MetricsSettings {
  std::string listen;
};
MOLT_STRUCT(MetricsSettings, listen)

enum class Restart : std::uint8_t { never, on_failure, always };
MOLT_ENUM(Restart, never, on_failure, always)

enum class OnException : std::uint8_t { fail_call, fatal };
MOLT_ENUM(OnException, fail_call, fatal)

struct ServiceSettings {
  std::string module;
  std::string name;
  Value config;
  std::optional<std::uint64_t> mailbox_messages;
  std::optional<std::uint64_t> mailbox_bytes;
  std::optional<std::uint32_t> max_in_flight;
  std::optional<nanoseconds> start_timeout;
  std::optional<nanoseconds> stop_timeout;
  OnException on_exception = OnException::fail_call;
  Restart restart = Restart::never;
  nanoseconds restart_delay = std::chrono::milliseconds(100);
  std::uint32_t restart_limit = 5;
  nanoseconds restart_window = std::chrono::minutes(1);
  bool critical = false;
};
MOLT_STRUCT(ServiceSettings, module, name, config, mailbox_messages, mailbox_bytes, max_in_flight, start_timeout,
            stop_timeout, on_exception, restart, restart_delay, restart_limit, restart_window, critical)

struct ModuleSettings {
  std::string name;
  bool isolate = false;
  std::optional<nanoseconds> trial;
  std::optional<nanoseconds> hang_after;
};
MOLT_STRUCT(ModuleSettings, name, isolate, trial, hang_after)

struct EntitySettings {
  std::string module;
  /// Empty for the module's.
  std::string name;
  std::string idle = "5min";
  std::string save = "always";
  Value config;
};
MOLT_STRUCT(EntitySettings, module, name, idle, save, config)

struct LuaSettings {
  std::vector<std::string> path;
  std::vector<std::string> cpath;
  std::optional<std::uint64_t> memory;
};
MOLT_STRUCT(LuaSettings, path, cpath, memory)

struct Settings {
  NodeSettings node;
  AdminSettings admin;
  MetricsSettings metrics;
  /// From `[log] level`. The rest of that table describes the first service, the logger.
  Level log = Level::info;
  std::vector<ModuleSettings> module;
  std::vector<ServiceSettings> service;
  std::vector<EntitySettings> entity;
  std::optional<ClusterSettings> cluster;
  LuaSettings lua;
  std::map<std::string, Value> settings;
};
MOLT_STRUCT(Settings, node, admin, metrics, log, module, service, entity, cluster, lua, settings)

/// The node's limits, with the service's own in their place.
Policy policy_of(const NodeSettings& node, const ServiceSettings& service = {});

/// These two throw for a value that breaks a rule, naming its file and line in the document.
void check_settings(const Settings& settings, const Document& document);
EntityOptions read_entities(const Settings& settings, const Document& document);

}  // namespace molt::host
