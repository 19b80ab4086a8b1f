#pragma once

#include "admin/commands.hpp"

namespace molt::cli {

/// A command's result for people, in whole lines.
std::string render(const host::Json& result);

/// An array of objects, as lines with aligned columns under a heading.
std::vector<std::string> table_lines(const host::Json& rows);

}  // namespace molt::cli
