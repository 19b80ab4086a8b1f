#include "loader/build_hash.hpp"

#include <molt/describe.hpp>

#include "loader/script.hpp"

namespace molt::host {

std::uint64_t hash_of_build(std::string_view bytes) { return detail::hash_name(identity_of(bytes)); }

}  // namespace molt::host
