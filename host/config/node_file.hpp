#pragma once

#include <functional>

#include "config/settings.hpp"
#include "loader/loader.hpp"

namespace molt::host {

/// A node's TOML file, read and checked. Whatever is wrong with it throws, naming the file and the line.
class NodeFile {
 public:
  struct ConfigType {
    Type type;
    /// If it is set, a key that does not fit is left out, and this is told so.
    std::function<void(const std::string&)> warn;
  };
  /// Gives the type of a module's config, or throws if there is no such module.
  using ConfigTypes = std::function<ConfigType(const std::string& module)>;

  explicit NodeFile(const std::filesystem::path& file);
  /// Reads no more than a client needs to find the node.
  static AdminSettings read_admin(const std::filesystem::path& file);

  /// The node's own paths in it are absolute. The services' configs are not yet checked.
  [[nodiscard]] const Settings& settings() const noexcept { return settings_; }
  /// The services to start, the logger first, each with its config encoded for its module. The entities' store
  /// comes next if it is one of the standard modules, and is added if the file does not list it.
  [[nodiscard]] std::vector<ServiceSettings> services(const ConfigTypes& config_type) const;
  /// What its [[entity]] tables say.
  [[nodiscard]] const EntityOptions& entities() const noexcept { return entities_; }
  /// Their configs, encoded likewise.
  [[nodiscard]] std::vector<std::string> entity_configs(const ConfigTypes& config_type) const;
  /// What its [[module]] tables say. `check` is given each, and throws if there is no such module or it does not suit.
  [[nodiscard]] OptionsByModule modules(const std::function<void(const ModuleSettings&)>& check) const;
  /// Reads the file again. Also throws if one that it includes has been emptied since.
  [[nodiscard]] NodeFile reread() const;

  [[nodiscard]] const std::filesystem::path& path() const noexcept { return path_; }
  /// Those listed, and then that of the standard modules.
  [[nodiscard]] Folders module_folders() const;
  [[nodiscard]] LuaOptions lua() const;

 private:
  NodeFile(const std::filesystem::path& file, const std::vector<std::string>& only);
  void anchor_paths();
  [[nodiscard]] ConfigType type_at(const ConfigTypes& config_type, const std::vector<std::string>& path,
                                   const std::string& module) const;

  std::filesystem::path path_;
  std::shared_ptr<Document> document_;
  std::string logger_ = "logger";
  Settings settings_;
  EntityOptions entities_;
};

/// For the last good build, when it runs in place of the one that the node's file was written for.
NodeFile::ConfigType forgiving(Type type, const std::string& module, std::function<void(const std::string&)> warn);

}  // namespace molt::host
