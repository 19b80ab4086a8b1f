// What the client, its agent and the table say to each other.
#pragma once

#include <molt/net_protocol.hpp>

namespace kv {

struct Answer {
  /// What the key held before the request.
  std::optional<std::string> value;
  std::string error;
};
MOLT_STRUCT(Answer, value, error)

struct Get {
  std::string key;
  using Reply = Answer;
};
MOLT_MESSAGE(Get, key)

struct Set {
  std::string key;
  /// None erases the key.
  std::optional<std::string> value;
  using Reply = Answer;
};
MOLT_MESSAGE(Set, key, value)

using Protocol =
    molt::Protocol<molt::PackedFormat, molt::FromClient<1, Get>, molt::FromClient<2, Set>, molt::ToClient<100, Answer>>;

}  // namespace kv
