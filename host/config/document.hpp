// TOML files as one JSON document that remembers where each value was written.
#pragma once

#include <filesystem>
#include <map>
#include <set>

#include "schema/json.hpp"

namespace molt::host {

class Document {
 public:
  using Path = std::vector<std::string>;

  /// Reads a file and those that it includes, and expands `${VAR}` in strings. With `only`, just those top-level
  /// tables: a client needs no variable that only the node's services use. Throws, naming file and line.
  explicit Document(const std::filesystem::path& file, const std::vector<std::string>& only = {});

  /// Throws the cause, with the file and line of the value at `path`, or of the nearest one around it.
  [[noreturn]] void reject(const Path& path, std::string_view cause) const;
  /// Throws if an included file is blank, and was not in that earlier reading.
  void refuse_emptied_includes(const Document& before) const;

  Json root = Json::object();
  std::set<std::filesystem::path> blank_includes;

 private:
  friend class TomlReader;

  std::string file_;
  std::map<Path, std::string> places_;
};

}  // namespace molt::host
