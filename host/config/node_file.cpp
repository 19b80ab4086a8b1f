#include "config/node_file.hpp"

#include <sched.h>

#include <set>
#include <span>

#include "config/document.hpp"
#include "core/names.hpp"
#include "schema/words.hpp"

namespace molt::host {

namespace fs = std::filesystem;

namespace {

constexpr const char* standard_store = "store";

/// The keys of `[log]` that are the node's. The others are the logger's config.
struct LogKeys {
  Level level = Level::info;
  std::string module = "logger";
};
MOLT_STRUCT(LogKeys, level, module)

std::string encode_at(const Document& document, Document::Path at, const Json& json, const Type& type) {
  try {
    return encode_json(json, type, Source::file);
  } catch (const BadInput& bad) {
    at.insert(at.end(), bad.path.begin(), bad.path.end());
    document.reject(at, bad.cause);
  }
}

/// Takes the innermost key along the path out of its table. False if there is none.
bool erase_key(Json& json, std::span<const std::string> path) {
  if (path.empty() || !json.is_object() || !json.contains(path.front())) return false;
  return erase_key(json[path.front()], path.subspan(1)) || json.erase(path.front()) > 0;
}

Value encode_config(const Document& document, const Document::Path& at, Json json, const NodeFile::ConfigType& wanted) {
  while (wanted.warn) {
    try {
      return Value::from_encoded(encode_json(json, wanted.type, Source::file));
    } catch (const BadInput& bad) {
      if (!erase_key(json, bad.path)) break;
      wanted.warn(std::string(bad.text()));
    }
  }
  return Value::from_encoded(encode_at(document, at, json, wanted.type));
}

template <class T>
T read_at(const Document& document, const Document::Path& at, const Json& json) {
  return detail::decode<T>(encode_at(document, at, json, Type::parse(detail::schema_of<T>())));
}

std::uint32_t usable_cpus() {
  cpu_set_t cpus;
  return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? static_cast<std::uint32_t>(CPU_COUNT(&cpus)) : 1;
}

}  // namespace

NodeFile::NodeFile(const fs::path& file) : NodeFile(file, {}) {}

AdminSettings NodeFile::read_admin(const fs::path& file) { return NodeFile(file, {"node", "admin"}).settings().admin; }

NodeFile::NodeFile(const fs::path& file, const std::vector<std::string>& only)
    : path_(fs::absolute(file)), document_(std::make_shared<Document>(file, only)) {
  Json root = document_->root;
  const Json log = root.value("log", Json::object());
  if (!log.is_object()) document_->reject({"log"}, "expected a table");
  for (const char* list : {"module", "service", "entity"}) {
    if (root.contains(list) && !root[list].is_array())
      document_->reject({list}, fmt::format("write [[{}]], with two brackets", list));
  }
  root.erase("log");
  // Lua's own spelling of a path is one string.
  for (const auto& key : {"/lua/path"_json_pointer, "/lua/cpath"_json_pointer}) {
    if (root.contains(key) && root[key].is_string()) root[key] = Json::array({root[key]});
  }
  settings_ = read_at<Settings>(*document_, {}, root);

  Json own = Json::object();
  for (const char* key : {"level", "module"}) {
    if (log.contains(key)) own[key] = log[key];
  }
  const auto keys = read_at<LogKeys>(*document_, {"log"}, own);
  settings_.log = keys.level;
  logger_ = keys.module;
  settings_.node.workers = settings_.node.workers.value_or(usable_cpus());
  anchor_paths();
  check();
  read_entities();
}

NodeFile NodeFile::reread() const {
  NodeFile again(path_);
  again.document_->refuse_emptied_includes(*document_);
  return again;
}

void NodeFile::anchor_paths() {
  // A modules folder may be a symlink that a deployment switches, so only the file's own folder is resolved.
  const fs::path base = fs::canonical(path_.parent_path());
  const auto tidy = [&](std::string& path) {
    if (!path.empty()) path = (base / path).lexically_normal();
  };
  if (settings_.admin.socket.empty()) settings_.admin.socket = fs::path(settings_.node.run_dir) / "admin.sock";
  for (std::string* path :
       {&settings_.node.run_dir, &settings_.admin.socket, &settings_.admin.certificate, &settings_.admin.key})
    tidy(*path);
  for (std::string& folder : settings_.node.modules) tidy(folder);
  for (const auto& [entries, extension] : {std::pair(&settings_.lua.path, ".lua"), {&settings_.lua.cpath, ".so"}}) {
    for (const std::string& entry : std::exchange(*entries, {})) {
      for (std::string& pattern : search_patterns(entry, extension)) tidy(entries->emplace_back(std::move(pattern)));
    }
  }
  if (!settings_.cluster) return;
  for (std::string* path : settings_.cluster->paths()) tidy(*path);
}

void NodeFile::check() const {
  using namespace std::chrono_literals;
  Document::Path table{"node"};
  const auto require = [&](bool holds, const char* key, std::string_view rule) {
    if (holds) return;
    Document::Path path = table;
    path.emplace_back(key);
    document_->reject(path, rule);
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

  const NodeSettings& node = settings_.node;
  require(is_module_name(node.name), "name", "use 1 to 64 letters, digits, '_' and '-'");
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
  const AdminSettings& admin = settings_.admin;
  require(admin.listen.empty() || admin.token.size() >= 16, "token",
          "admin over TCP needs a token of at least 16 characters");
  require(admin.certificate.empty() == admin.key.empty(), "key", "TLS needs both a certificate and a key");

  table = {"lua"};
  require(lua().memory >= 256U << 10U, "memory", "it must be at least 256KiB");

  table = {"cluster"};
  if (settings_.cluster) settings_.cluster->check(require);

  std::set<std::string> modules;
  for (const ModuleSettings& module : settings_.module) {
    table = {"module", std::to_string(modules.size())};
    require(!module.name.empty(), "name", "say which module this is for");
    require(modules.insert(module.name).second, "name", fmt::format("another [[module]] is for '{}'", module.name));
    if (module.trial) positive("trial", *module.trial);
    require(module.hang_after.value_or(1s) >= 10ms, "hang_after", "it must be at least 10ms");
  }

  std::set<std::string> names;
  for (std::size_t i = 0; i < settings_.service.size(); ++i) {
    const ServiceSettings& service = settings_.service[i];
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

void NodeFile::read_entities() {
  const NodeSettings& node = settings_.node;
  entities_ = {{}, node.entity_store, node.max_entities, node.max_posts};
  if (const std::optional<ClusterSettings>& cluster = settings_.cluster) {
    entities_.cluster = cluster->name;
    // No database is sure to commit several times in less than a second.
    entities_.lease = std::max(cluster->node_timeout.count(), nanos(std::chrono::seconds(1)));
  }
  for (const EntitySettings& entity : settings_.entity) {
    const auto reject = [&](const char* key, std::string_view rule) {
      document_->reject({"entity", std::to_string(entities_.kinds.size()), key}, rule);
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
    if (entities_.kinds.size() == EntityOptions::most_kinds)
      reject("module", fmt::format("there can be at most {} kinds of entity", EntityOptions::most_kinds));
    const char* const named_by = entity.name.empty() ? "module" : "name";
    if (!is_module_name(kind.name)) reject(named_by, "use 1 to 64 letters, digits, '_' and '-'");
    if (std::ranges::find(entities_.kinds, kind.name, &KindOptions::name) != entities_.kinds.end())
      reject(named_by, fmt::format("another [[entity]] is already named '{}'", kind.name));
    for (const ServiceSettings& service : settings_.service) {
      if (service.name.starts_with(kind.name + "/"))
        reject(named_by, fmt::format("the service '{}' has the name of one of these entities", service.name));
    }
    entities_.kinds.push_back(std::move(kind));
  }
  if (entities_.kinds.empty()) return;
  const auto store = std::ranges::find(settings_.service, node.entity_store, &ServiceSettings::name);
  const bool is_listed = store != settings_.service.end();
  if (node.entity_store != standard_store && !is_listed)
    document_->reject({"node", "entity_store"}, fmt::format("no [[service]] is named '{:.128}'", node.entity_store));
  // A page of a scan must fit in a reply, and the largest Batch in the store's mailbox.
  if (node.max_message < 2U << 20U) document_->reject({"node", "max_message"}, "entities need at least 2MiB");
  if (policy_of(node, is_listed ? *store : ServiceSettings()).mailbox_bytes < node.max_message)
    document_->reject({"entity", "0"}, "the entities' store needs a mailbox_bytes of at least max_message");
}

NodeFile::ConfigType NodeFile::type_at(const ConfigTypes& config_type, const Document::Path& path,
                                       const std::string& module) const try {
  return config_type(module);
} catch (const Error& error) {
  document_->reject(path, error.text());
}

std::vector<std::string> NodeFile::entity_configs(const ConfigTypes& config_type) const {
  std::vector<std::string> all;
  for (const EntitySettings& entity : settings_.entity) {
    const std::string index = std::to_string(all.size());
    const ConfigType type = type_at(config_type, {"entity", index, "module"}, entity.module);
    const Json config = document_->root["entity"][all.size()].value("config", Json::object());
    all.push_back(encode_config(*document_, {"entity", index, "config"}, config, type).encoded());
  }
  return all;
}

std::vector<ServiceSettings> NodeFile::services(const ConfigTypes& config_type) const {
  Json log = document_->root.value("log", Json::object());
  log.erase("level");
  log.erase("module");
  ConfigType log_type = type_at(config_type, {"log", "module"}, logger_);
  for (const char* own : {"level", "module"})
    log_type.type.members.push_back({.kind = "string", .label = own});  // for suggestions
  std::vector<ServiceSettings> all{
      {.module = logger_, .name = "logger", .config = encode_config(*document_, {"log"}, log, log_type)}};

  for (std::size_t i = 0; i < settings_.service.size(); ++i) {
    ServiceSettings& service = all.emplace_back(settings_.service[i]);
    const ConfigType type = type_at(config_type, {"service", std::to_string(i), "module"}, service.module);
    const Json config = document_->root["service"][i].value("config", Json::object());
    service.config = encode_config(*document_, {"service", std::to_string(i), "config"}, config, type);
  }
  if (entities_.kinds.empty()) return all;
  // It needs no other service, and any other may need entities to start.
  const auto store = std::ranges::find(all, entities_.store, &ServiceSettings::name);
  if (store == all.end()) {
    const ConfigType type = type_at(config_type, {"entity", "0"}, standard_store);
    all.insert(all.begin() + 1, {.module = standard_store,
                                 .name = standard_store,
                                 .config = encode_config(*document_, {"entity", "0"}, Json::object(), type)});
  } else if (store->module == standard_store || store->module == "postgres_store") {
    std::rotate(all.begin() + 1, store, store + 1);
  }
  return all;
}

OptionsByModule NodeFile::modules(const std::function<void(const ModuleSettings&)>& check) const {
  OptionsByModule all;
  for (const ModuleSettings& module : settings_.module) {
    try {
      check(module);
    } catch (const Error& error) {
      document_->reject({"module", std::to_string(all.size()), "name"}, error.text());
    }
    ModuleOptions& options = all[module.name] = {module.isolate, module.trial.value_or(nanoseconds()).count()};
    if (module.hang_after) options.hang_after = module.hang_after->count();
  }
  return all;
}

Folders NodeFile::module_folders() const {
  Folders folders(settings_.node.modules.begin(), settings_.node.modules.end());
  for (const fs::path& standard : standard_folders()) {
    if (std::ranges::find(folders, standard) == folders.end()) folders.push_back(standard);
  }
  return folders;
}

LuaOptions NodeFile::lua() const {
  return {settings_.lua.path, settings_.lua.cpath, settings_.lua.memory.value_or(LuaOptions().memory)};
}

NodeFile::ConfigType forgiving(Type type, const std::string& module, std::function<void(const std::string&)> warn) {
  return {std::move(type), [module, warn = std::move(warn)](const std::string& cause) {
            warn(fmt::format("the last good build of {} runs without a key of its config: {}", module, cause));
          }};
}

Policy policy_of(const NodeSettings& node, const ServiceSettings& service) {
  return {.mailbox_messages = service.mailbox_messages.value_or(node.mailbox_messages),
          .mailbox_bytes = service.mailbox_bytes.value_or(node.mailbox_bytes),
          .max_in_flight = service.max_in_flight.value_or(node.max_in_flight),
          .exceptions_are_fatal = service.on_exception == OnException::fatal,
          .start_timeout = service.start_timeout.value_or(node.start_timeout).count(),
          .stop_timeout = service.stop_timeout.value_or(node.stop_timeout).count()};
}

}  // namespace molt::host
