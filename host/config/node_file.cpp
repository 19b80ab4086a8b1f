#include "config/node_file.hpp"

#include <sched.h>

#include <span>

#include "config/document.hpp"

namespace molt::host {

namespace fs = std::filesystem;

namespace {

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

/// Whether a store of this module is known to need no other service. A user's own may, and so keeps its place in the
/// file.
bool can_start_first(std::string_view module) { return module == standard_store || module == "postgres_store"; }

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
  check_settings(settings_, *document_);
  entities_ = read_entities(settings_, *document_);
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
  // The store follows the logger, since any other service may need entities to start.
  const auto store = std::ranges::find(all, entities_.store, &ServiceSettings::name);
  if (store == all.end()) {
    const ConfigType type = type_at(config_type, {"entity", "0"}, standard_store);
    all.insert(all.begin() + 1, {.module = standard_store,
                                 .name = standard_store,
                                 .config = encode_config(*document_, {"entity", "0"}, Json::object(), type)});
  } else if (can_start_first(store->module)) {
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

}  // namespace molt::host
