#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace molt::host {

using Folders = std::vector<std::filesystem::path>;

/// Where the standard modules are, going by where this program is: in a build tree or an installation.
Folders standard_folders();
/// The names of the modules in these folders, sorted.
std::vector<std::string> modules_in(const Folders& folders);
/// The module's .so or else .lua file, in the first folder that has one. Empty if none has.
std::filesystem::path locate_module(const Folders& folders, std::string_view name);
/// The same, but it throws if there is none, or it is unsafe.
std::filesystem::path find_module(const Folders& folders, std::string_view name);
/// Throws if anyone at all could put code there.
void refuse_if_world_writable(const std::filesystem::path& path);
/// The same for a file of code, which can also be replaced through its folder.
void refuse_if_replaceable(const std::filesystem::path& file);
bool is_module_name(std::string_view name);

}  // namespace molt::host
