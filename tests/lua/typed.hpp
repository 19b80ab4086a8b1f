// What a C++ service says to scripts.
#pragma once

#include <map>
#include <molt/molt.hpp>

namespace typed {

enum class Colour : std::uint8_t { red, green };
MOLT_ENUM(Colour, red, green)

struct Mixed {
  std::int64_t whole = 0;
  std::uint64_t large = 0;
  double real = 0;
  molt::Bytes bytes;
  std::vector<std::int32_t> list;
  std::map<std::string, bool> named;
  std::map<std::int32_t, std::string> numbered;
  std::optional<std::string> maybe;
  Colour colour = Colour::red;
  molt::Address address;
  using Reply = Mixed;

  friend bool operator==(const Mixed&, const Mixed&) = default;
};
MOLT_MESSAGE(Mixed, whole, large, real, bytes, list, named, numbered, maybe, colour, address)

struct Add {
  std::int64_t amount = 0;
  using Reply = std::int64_t;
};
MOLT_MESSAGE(Add, amount)

/// Calls `target` with an Add.
struct Relay {
  std::string target;
  using Reply = std::int64_t;
};
MOLT_MESSAGE(Relay, target)

struct Sum {
  std::int64_t sum = 0;
};
MOLT_STRUCT(Sum, sum)

}  // namespace typed
