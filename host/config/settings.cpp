#include "config/settings.hpp"

#include <set>

#include "config/document.hpp"
#include "core/names.hpp"
#include "loader/folders.hpp"
#include "loader/script.hpp"
#include "schema/words.hpp"

namespace molt::host {
namespace {

/// What is_module_name() asks.
constexpr const char* name_rule = "use 1 to 64 letters, digits, '_' and '-'";

}  // namespace

Policy policy_of(const NodeSettings& node, const ServiceSettings& service) {
  return {.mailbox_messages = service.mailbox_messages.value_or(node.mailbox_messages),
          .mailbox_bytes = service.mailbox_bytes.value_or(node.mailbox_bytes),
          .max_in_flight = service.max_in_flight.value_or(node.max_in_flight),
          .exceptions_are_fatal = service.on_exception == OnException::fatal,
          .start_timeout = service.start_timeout.value_or(node.start_timeout).count(),
          .stop_timeout = service.stop_timeout.value_or(node.stop_timeout).count()};
}

void check_settings(const Settings& settings, const Document& document) {
  using namespace std::chrono_literals;
  Document::Path table{"node"};
  const auto require = [&](bool holds, const char* key, std::string_view rule) {
    if (holds) return;
    Document::Path path = table;
    path.emplace_back(key);
    document.reject(path, rule);
  };
  const auto positive = [&]<class T>(const char* key, const T& value) {
    require(value > T{}, key, "it must be more than zero");
  };
  const auto check_policy = [&](const Policy& policy) {
    positive("mailbox_messages", policy.mailbox_messages);
    positive("mailbox_bytes", policy.mailbox_bytes);
    positive("max_in_flight", policy.max_in_flight);
    positive("start_timeout", policy.start_timeout);
    positive("stop_timeout", policy.stop_timeout);
  };

  const NodeSettings& node = settings.node;
  require(is_module_name(node.name), "name", name_rule);
  require(node.workers >= 1U && node.workers <= 1024U, "workers", "it must be from 1 to 1024");
  require(node.offload_threads >= 1 && node.offload_threads <= 1024, "offload_threads", "it must be from 1 to 1024");
  require(node.socket_threads >= 1 && node.socket_threads <= 64, "socket_threads", "it must be from 1 to 64");
  require(node.tick >= 10us && node.tick <= 1s, "tick", "it must be from 10us to 1s");
  require(node.max_message >= 1024 && node.max_message <= 1U << 30U, "max_message", "it must be from 1KiB to 1GiB");
  require(!node.run_dir.empty(), "run_dir", "it cannot be empty");
  positive("call_timeout", node.call_timeout);
  positive("shutdown_timeout", node.shutdown_timeout);
  positive("stall_after", node.stall_after);
  positive("max_entities", node.max_entities);
  positive("max_posts", node.max_posts);
  check_policy(policy_of(node));

  table = {"admin"};
  const AdminSettings& admin = settings.admin;
  require(admin.listen.empty() || admin.token.size() >= 16, "token",
          "admin over TCP needs a token of at least 16 characters");
  require(admin.certificate.empty() == admin.key.empty(), "key", "TLS needs both a certificate and a key");

  table = {"lua"};
  require(settings.lua.memory.value_or(LuaOptions().memory) >= 256U << 10U, "memory", "it must be at least 256KiB");

  table = {"cluster"};
  if (settings.cluster) settings.cluster->check(require);

  std::set<std::string> modules;
  for (const ModuleSettings& module : settings.module) {
    table = {"module", std::to_string(modules.size())};
    require(!module.name.empty(), "name", "say which module this is for");
    require(modules.insert(module.name).second, "name", fmt::format("another [[module]] is for '{}'", module.name));
    if (module.trial) positive("trial", *module.trial);
    require(module.hang_after.value_or(1s) >= 10ms, "hang_after", "it must be at least 10ms");
  }

  std::set<std::string> names;
  for (std::size_t i = 0; i < settings.service.size(); ++i) {
    const ServiceSettings& service = settings.service[i];
    table = {"service", std::to_string(i)};
    require(!service.module.empty(), "module", "a service needs a module");
    require(service.name != "logger", "name", "the logger starts by itself; set it up under [log]");
    require(service.name.empty() || Names::is_valid(service.name), "name", fmt::format("use {}", Names::rule));
    require(service.name.empty() || names.insert(service.name).second, "name",
            fmt::format("another service is already named '{}'", service.name));
    positive("restart_window", service.restart_window);
    check_policy(policy_of(node, service));
  }
}

EntityOptions read_entities(const Settings& settings, const Document& document) {
  const NodeSettings& node = settings.node;
  EntityOptions entities{{}, node.entity_store, node.max_entities, node.max_posts};
  if (const std::optional<ClusterSettings>& cluster = settings.cluster) {
    entities.cluster = cluster->name;
    // No database is sure to commit several times in less than a second.
    entities.lease = std::max(cluster->node_timeout.count(), nanos(std::chrono::seconds(1)));
  }
  for (const EntitySettings& entity : settings.entity) {
    const auto reject = [&](const char* key, std::string_view rule) {
      document.reject({"entity", std::to_string(entities.kinds.size()), key}, rule);
    };
    const auto duration_or = [&](const char* key, const std::string& text, const char* word, Nanos meaning) {
      const std::optional<Nanos> duration = parse_duration(text);
      if (duration.value_or(0) <= 0 && lower_case(text) != word)
        reject(key, fmt::format(R"(expected "{}", or a duration above zero such as "10s")", word));
      return duration.value_or(meaning);
    };
    KindOptions kind{entity.name.empty() ? entity.module : entity.name, entity.module,
                     duration_or("idle", entity.idle, "never", never), duration_or("save", entity.save, "always", 0)};
    if (kind.module.empty()) reject("module", "an entity needs a module");
    if (entities.kinds.size() == EntityOptions::most_kinds)
      reject("module", fmt::format("there can be at most {} kinds of entity", EntityOptions::most_kinds));
    const char* const named_by = entity.name.empty() ? "module" : "name";
    if (!is_module_name(kind.name)) reject(named_by, name_rule);
    if (std::ranges::find(entities.kinds, kind.name, &KindOptions::name) != entities.kinds.end())
      reject(named_by, fmt::format("another [[entity]] is already named '{}'", kind.name));
    for (const ServiceSettings& service : settings.service) {
      if (service.name.starts_with(kind.name + "/"))
        reject(named_by, fmt::format("the service '{}' has the name of one of these entities", service.name));
    }
    entities.kinds.push_back(std::move(kind));
  }
  if (entities.kinds.empty()) return entities;
  const auto store = std::ranges::find(settings.service, node.entity_store, &ServiceSettings::name);
  const bool is_listed = store != settings.service.end();
  if (node.entity_store != standard_store && !is_listed)
    document.reject({"node", "entity_store"}, fmt::format("no [[service]] is named '{:.128}'", node.entity_store));
  // A page of a scan must fit in a reply, and the largest Batch in the store's mailbox.
  if (node.max_message < 2U << 20U) document.reject({"node", "max_message"}, "entities need at least 2MiB");
  if (policy_of(node, is_listed ? *store : ServiceSettings()).mailbox_bytes < node.max_message)
    document.reject({"entity", "0"}, "the entities' store needs a mailbox_bytes of at least max_message");
  return entities;
}

}  // namespace molt::host
