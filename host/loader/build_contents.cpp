#include "loader/build_contents.hpp"

#include <fmt/format.h>

#include "loader/build_hash.hpp"

namespace molt::host {

BuildContents BuildContents::read(const std::filesystem::path& path, const Folders& folders,
                                  const LuaOptions& lua) try {
  std::string bytes = read_build(path, folders, lua);
  const std::uint64_t hash = hash_of_build(bytes);
  return {path, std::move(bytes), hash};
} catch (const std::exception& error) {
  throw cannot_load(path, error);
}

Error cannot_load(const std::string& what, const std::exception& cause) {
  return detail::make_error(MOLT_REFUSED, fmt::format("cannot load {}: {}", what, cause.what()));
}

}  // namespace molt::host
