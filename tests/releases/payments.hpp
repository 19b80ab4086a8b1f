// What the arcade says to the bank. The build `grown` adds a message, and `renamed` renames a field.
#pragma once

#include <molt/molt.hpp>

struct Pay {
#ifdef IS_renamed
  int coins = 0;
#else
  int gold = 0;
#endif
  using Reply = int;
};
#ifdef IS_renamed
MOLT_MESSAGE(Pay, coins)
#else
MOLT_MESSAGE(Pay, gold)
#endif

struct Bonus {};
MOLT_MESSAGE(Bonus)

/// Replies with the name of the build.
struct Build {
  using Reply = std::string;
};
MOLT_MESSAGE(Build)
