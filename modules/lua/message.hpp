#pragma once

#include "binding.hpp"
#include "codec.hpp"

namespace molt::lua {

/// A message, from the two arguments that are its name and its fields.
struct Message {
  Message(const Call& call, int index)
      : name(call.string(index)),
        type(detail::hash_name(name)),
        fields(call.lua, call.table(index + 1), call.script.max_message()) {
    if (detail::Reader(fields.bytes()).type() != detail::Reader::Type::map) call.expected(index + 1, "named fields");
  }

  std::string_view name;
  std::uint64_t type;
  Encoded fields;
};

}  // namespace molt::lua
