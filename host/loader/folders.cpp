#include "loader/folders.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <molt/error.hpp>
#include <set>

#include "schema/words.hpp"

namespace molt::host {

namespace fs = std::filesystem;

constexpr std::array module_extensions{".so", ".lua"};

Folders standard_folders() {
  const fs::path prefix = fs::read_symlink("/proc/self/exe").parent_path().parent_path();
  for (const char* below : {"lib/molt/modules", "modules"}) {
    if (fs::exists(prefix / below / "logger.so")) return {prefix / below};
  }
  return {};
}

bool is_module_name(std::string_view name) {
  const auto allowed = [](unsigned char c) { return c == '_' || c == '-' || (c < 0x80 && std::isalnum(c) != 0); };
  return !name.empty() && name.size() <= 64 && std::ranges::all_of(name, allowed);
}

std::vector<std::string> modules_in(const Folders& folders) {
  std::set<std::string> names;
  for (const fs::path& folder : folders) {
    std::error_code missing;
    for (const fs::path& file : fs::directory_iterator(folder, missing)) {
      const bool is_code = std::ranges::find(module_extensions, file.extension()) != module_extensions.end();
      if (is_code && is_module_name(file.stem().string())) names.insert(file.stem());
    }
  }
  return {names.begin(), names.end()};
}

void refuse_if_world_writable(const fs::path& path) {
  std::error_code missing;
  const fs::file_status status = fs::status(path, missing);
  if (missing || (status.permissions() & fs::perms::others_write) == fs::perms::none) return;
  throw detail::make_error(
      MOLT_REFUSED,
      fmt::format("anyone can write to {0}, and so run code in this node; mend it with chmod o-w {0}", path.string()));
}

void refuse_if_replaceable(const fs::path& file) {
  refuse_if_world_writable(file.parent_path());
  refuse_if_world_writable(file);
}

fs::path locate_module(const Folders& folders, std::string_view name) {
  for (const fs::path& folder : folders) {
    for (const char* extension : module_extensions) {
      fs::path file = folder / fmt::format("{}{}", name, extension);
      if (std::error_code missing; fs::exists(file, missing)) return file;
    }
  }
  return {};
}

fs::path find_module(const Folders& folders, std::string_view name) {
  if (!is_module_name(name)) {
    throw detail::make_error(
        MOLT_REFUSED,
        fmt::format(
            "'{:.100}' is not a module name: use up to 64 letters, digits, '_' and '-', without a folder or an ending",
            name));
  }
  if (fs::path file = locate_module(folders, name); !file.empty()) {
    refuse_if_replaceable(file);
    return file;
  }
  const std::vector<std::string> searched(folders.begin(), folders.end());
  throw detail::make_error(MOLT_REFUSED,
                           fmt::format("module '{0}' not found: there is no {0}.so or {0}.lua in {1}{2}", name,
                                       fmt::join(searched, " or "), suggestion(name, modules_in(folders))));
}

}  // namespace molt::host
