// `molt new`: a copy of sdk/template or sdk/template_lua, with the name filled in.
#include <fmt/format.h>

#include "base/files.hpp"
#include "cli/cli.hpp"
#include "cli/project_template.hpp"
#include "cli/project_template_lua.hpp"
#include "loader/folders.hpp"

namespace molt::cli {

int new_project(const std::string& name, bool in_lua) {
  namespace fs = std::filesystem;
  if (!host::is_module_name(name) || std::isalpha(static_cast<unsigned char>(name[0])) == 0) {
    throw std::runtime_error(fmt::format(
        "'{:.100}' is not a module name: use a letter, and then up to 63 letters, digits, '_' and '-'", name));
  }
  for (const char* taken : {"all", "clean", "help", "install", "logger", "messages", "molt", "package", "test"}) {
    if (name == taken)
      throw std::runtime_error(fmt::format("CMake or molt has its own use for the name '{}'; choose another", name));
  }
  if (fs::exists(name) && !(fs::is_directory(name) && fs::is_empty(name)))
    throw std::runtime_error(name + " already exists");
  const std::string prefix = fs::read_symlink("/proc/self/exe").parent_path().parent_path();
  const auto fill = [&](std::string text) {
    for (const auto& [placeholder, value] :
         {std::pair<std::string_view, std::string_view>("sample", name), {"@MOLT_PREFIX@", prefix}}) {
      for (std::size_t at = 0; (at = text.find(placeholder, at)) != std::string::npos; at += value.size())
        text.replace(at, placeholder.size(), value);
    }
    return text;
  };
  fs::create_directories(name);
  for (const auto& [file, text] : in_lua ? project_template_lua : project_template)
    host::write_file(fs::path(name) / fill(file), fill(text));
  fmt::print("Wrote {0}/. Next:\n  cd {0}\n{1}  molt run node.toml\n", name,
             in_lua ? "" : "  cmake -S . -B build && cmake --build build\n");
  return 0;
}

}  // namespace molt::cli
