#pragma once

#include <molt/services/tables.hpp>

namespace molt::tables {

struct Packed {
  Loaded loaded;
  /// As detail::TableRows reads it.
  std::string blob;
};

/// Reads the TOML files of a folder. It blocks, and throws `bad_table`, naming file and line.
Packed pack_folder(const std::string& folder);

}  // namespace molt::tables
