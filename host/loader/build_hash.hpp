#pragma once

#include <cstdint>
#include <string_view>

namespace molt::host {

/// The same in every release of molt, since `run_dir` keeps it.
std::uint64_t hash_of_build(std::string_view bytes);

}  // namespace molt::host
