// `molt check`, `molt inspect` and `molt types`: what can be said without running a node.
#include <molt/detail/printable.hpp>

#include "admin/standard_commands.hpp"
#include "base/files.hpp"
#include "cli/cli.hpp"
#include "cli/render.hpp"
#include "cli/typescript.hpp"
#include "config/node_file.hpp"
#include "loader/build_contents.hpp"
#include "loader/history.hpp"
#include "schema/json.hpp"
#include "schema/peers.hpp"

namespace molt::cli {
namespace {

namespace fs = std::filesystem;

host::BuildContents read_module(const fs::path& file) {
  return host::BuildContents::read(file, host::standard_folders(), {});
}

host::BuildFile probe_file(const host::BuildContents& contents, const std::string& expected_name = {}) try {
  const auto& [file, bytes, hash] = contents;
  std::optional<host::TemporaryFolder> scratch;
  const fs::path build = host::is_script(file) ? scratch.emplace() / "build.so" : file;
  if (scratch) host::write_file(build, bytes);
  host::BuildFile probed(build, bytes, hash);
  if (!expected_name.empty()) probed.check_name(expected_name);
  return probed;
} catch (const std::exception& error) {
  throw host::cannot_load(contents.path, error);
}

void warn(const std::string& text) { fmt::print(stderr, "warning: {}\n", detail::printable(text)); }

struct Checked {
  host::ModuleSchema schema;
  bool is_fallback = false;
  std::string why_not_isolable;
  std::string why_no_entity;
};

Checked checked(const host::BuildFile& file, bool is_fallback) {
  return {file.schema, is_fallback, file.why_not_isolable(), file.why_no_entity()};
}

/// The build that a node would start with.
Checked check_module(const host::NodeFile& node, const std::string& module) {
  const host::Folders folders = node.module_folders();
  const auto file = host::BuildContents::read(host::find_module(folders, module), folders, node.lua());
  if (const auto fallback = host::History(node.settings().node.run_dir, module).instead_of(file.path, file.hash)) {
    warn(fallback->why);
    try {
      if (!fallback->file.empty()) return checked(probe_file(read_module(fallback->file), module), true);
    } catch (const Error& error) {
      warn(std::string(error.text()));
    }
  }
  return checked(probe_file(file, module), false);
}

}  // namespace

int check(const std::string& config) {
  const host::NodeFile file(config);
  std::ranges::for_each(file.module_folders(), host::refuse_if_world_writable);
  std::map<std::string, Checked> known;
  const auto find = [&](const std::string& module) -> const Checked& {
    if (!known.contains(module)) known[module] = check_module(file, module);
    return known[module];
  };
  std::ignore = file.modules([&](const host::ModuleSettings& module) {
    const std::string& why = find(module.name).why_not_isolable;
    if (module.isolate && !why.empty()) throw detail::make_error(MOLT_REFUSED, why);
  });
  const auto config_type = [&](const std::string& module) {
    const host::Type& type = find(module).schema.config;
    return find(module).is_fallback ? host::forgiving(type, module, warn) : host::NodeFile::ConfigType{type};
  };
  const auto services = file.services(config_type);
  const auto kinds = file.entity_configs([&](const std::string& module) {
    if (const std::string& why = find(module).why_no_entity; !why.empty()) throw detail::make_error(MOLT_REFUSED, why);
    return config_type(module);
  });
  std::vector<host::Peer> peers;
  for (const auto& [module, checked] : known) peers.push_back({module, &checked.schema, &checked.schema});
  std::ranges::for_each(find_disagreements(peers), warn);
  const std::size_t listed = services.size() - 1;
  const std::string entities =
      kinds.empty() ? "" : fmt::format(", {} kind{} of entity", kinds.size(), kinds.size() == 1 ? "" : "s");
  fmt::print("ok: node {}, {} service{}{}\n", file.settings().node.name, listed, listed == 1 ? "" : "s", entities);
  return 0;
}

int inspect(const std::string& file, bool json) {
  const host::BuildFile probed = probe_file(read_module(file));
  const host::Json description = host::describe_module(probed.name, probed.build_id, probed.schema);
  fmt::print("{}", json ? host::dump_json(description) + "\n" : render(description));
  return 0;
}

int types(const std::vector<std::string>& files) {
  std::map<std::string, host::ModuleSchema> modules;
  for (const std::string& file : files) {
    const host::BuildFile probed = probe_file(read_module(file));
    if (probed.schema.requests.empty() && probed.schema.pushes.empty())
      throw std::runtime_error(file + " has no ClientApi: it calls neither dispatch() nor push() of one");
    if (!modules.emplace(probed.name, probed.schema).second)
      throw std::runtime_error(fmt::format("{} is a second build of {}", file, probed.name));
  }
  fmt::print("{}", typescript_of(modules));
  return 0;
}

}  // namespace molt::cli
