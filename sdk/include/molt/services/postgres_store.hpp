// The message that `postgres_store` has besides those of `store`.
#pragma once

#include <cstdint>
#include <molt/services/store.hpp>
#include <string>

namespace molt::postgres_store {

/// Fills an empty store with all the entries of the service `from`, or else with none. Replies how many they are.
struct Import {
  std::string from;
  using Reply = std::uint64_t;
};
MOLT_MESSAGE(Import, from)

}  // namespace molt::postgres_store
