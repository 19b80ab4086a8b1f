#pragma once

#include <span>

#include "admin/commands.hpp"

namespace molt::host {

/// Parses the words that follow a command's name, by the grammar in its usage. Throws a usage error.
Request::Values parse_arguments(const std::string& usage, std::span<const std::string> words);

}  // namespace molt::host
