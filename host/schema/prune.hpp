#pragma once

#include <functional>
#include <set>

#include "schema/schema.hpp"

namespace molt::host {

/// A value, less what another type has no place for. Fields are named as in a Change.
struct Pruned {
  std::string encoded;
  /// For each field that was cut out, a digest of all the values that it had, in whatever order.
  std::map<std::string, std::uint64_t> cut;
  /// The fields that had a value which does not fit. A struct's field is left to its default then, and an item of a
  /// container is left out.
  std::set<std::string> misfits;
};

/// Of a field that one of the types has only as unknown: whether to cut it out all the same. It may be null.
using IsDropped = std::function<bool(std::string_view field)>;

/// Throws bad_message if the value is not a `from`.
Pruned prune(std::string_view encoded, const Type& from, const Type& to, const IsDropped& is_dropped);

}  // namespace molt::host
