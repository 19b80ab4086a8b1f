// What the benchmark's entities are asked.
#pragma once

#include "messages.hpp"

namespace bench {

struct Earn {
  std::int64_t gold = 0;
};
MOLT_MESSAGE(Earn, gold)

struct Transfer {
  std::string to;
};
MOLT_MESSAGE(Transfer, to)

struct Balance {
  using Reply = std::int64_t;
};
MOLT_MESSAGE(Balance)

/// Makes a timed post that is due in a day.
struct Plan {};
MOLT_MESSAGE(Plan)

}  // namespace bench
