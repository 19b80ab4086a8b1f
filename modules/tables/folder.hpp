#pragma once

#include <map>
#include <molt/services/tables.hpp>

namespace molt::tables {

struct Packed {
  Loaded loaded;
  /// As detail::TableRows reads it.
  std::string blob;
  /// The files that are blank, by table.
  std::map<std::string, std::string> blank;
  /// What else is in the folder, but for hidden files.
  std::vector<std::string> skipped;
};

/// Reads the TOML files of a folder. It blocks, and throws `bad_table`, naming file and line.
Packed pack_folder(const std::string& folder);

/// Throws `bad_table` if a blank file would take the place of rows.
void refuse_emptied_tables(const Packed& packed, const Snapshot& before);

}  // namespace molt::tables
