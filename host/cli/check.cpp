// `molt check` and `molt inspect`: what can be said without running a node.
#include "admin/standard_commands.hpp"
#include "base/files.hpp"
#include "cli/cli.hpp"
#include "cli/render.hpp"
#include "config/node_file.hpp"
#include "loader/history.hpp"
#include "schema/json.hpp"

namespace molt::cli {
namespace {

namespace fs = std::filesystem;

host::BuildFile probe_file(const fs::path& file, const std::string& expected_name) try {
  host::BuildFile probed(file, host::read_file(file, host::largest_module));
  if (!expected_name.empty()) probed.check_name(expected_name);
  return probed;
} catch (const std::exception& error) {
  throw detail::make_error(MOLT_REFUSED, fmt::format("cannot load {}: {}", file.string(), error.what()));
}

/// The one that a node would start with.
fs::path build_to_run(const host::Folders& folders, const fs::path& run_dir, const std::string& module) {
  fs::path file = host::find_module(folders, module);
  const std::optional<host::History::Fallback> fallback = host::History(run_dir, module).instead_of(file);
  if (fallback) fmt::print(stderr, "warning: {}\n", fallback->why);
  return fallback && !fallback->file.empty() ? fallback->file : file;
}

}  // namespace

int check(const std::string& config) {
  const host::NodeFile file(config);
  const host::Folders folders = file.module_folders();
  std::ranges::for_each(folders, host::refuse_if_world_writable);
  std::map<std::string, host::Type> known;
  const auto services = file.services([&](const std::string& module) {
    if (!known.contains(module))
      known[module] = probe_file(build_to_run(folders, file.settings().node.run_dir, module), module).schema.config;
    return known[module];
  });
  const std::size_t listed = services.size() - 1;
  fmt::print("ok: node {}, {} service{}\n", file.settings().node.name, listed, listed == 1 ? "" : "s");
  return 0;
}

int inspect(const std::string& file, bool json) {
  const host::BuildFile probed = probe_file(file, {});
  const host::Json description = host::describe_module(probed.name, probed.build_id, probed.schema);
  fmt::print("{}", json ? host::dump_json(description) + "\n" : render(description));
  return 0;
}

}  // namespace molt::cli
