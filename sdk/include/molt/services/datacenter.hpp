// The messages of `datacenter`, which holds values that services share. Null stands for a key that is not set.
#pragma once

#include <molt/value.hpp>

namespace molt::datacenter {

/// Setting null removes the key.
struct Set {
  std::string key;
  Value value;
};
MOLT_MESSAGE(Set, key, value)

struct Get {
  std::string key;
  using Reply = Value;
};
MOLT_MESSAGE(Get, key)

/// Replies as soon as the key is set, or fails with `timeout`. The call's own timeout applies too.
struct Wait {
  std::string key;
  std::chrono::nanoseconds timeout = std::chrono::seconds(10);
  using Reply = Value;
};
MOLT_MESSAGE(Wait, key, timeout)

}  // namespace molt::datacenter
