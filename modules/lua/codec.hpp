// Between Lua's values and MessagePack. docs/lua.md says how each kind crosses.
#pragma once

#include <molt/detail/reader.hpp>

#include "interpreter.hpp"

namespace molt::lua {

/// Only a state may hold kept replies. It and what skynet packs keep cjson.null apart from nil.
enum class Payload : std::uint8_t { message, packed, state };

/// What stands for a field of a state that is nil, which a table cannot tell from one that is missing.
void push_saved_nil(lua_State* lua);

/// Values of a Lua stack, encoded. What cannot be encoded throws, with its path.
class Encoded {
 public:
  /// Several values, which become an array.
  struct Range {
    int first = 0;
    int last = 0;
  };

  /// No value at all counts as nil. `limit` is in bytes.
  Encoded(lua_State* lua, int index, std::size_t limit, Payload payload = Payload::message);
  Encoded(lua_State* lua, Range values, std::size_t limit);

  [[nodiscard]] molt_bytes abi() const noexcept { return out_.abi(); }
  [[nodiscard]] std::string_view bytes() const noexcept { return out_.bytes(); }

 private:
  detail::Writer out_;
};

/// Pushes one value. Throws bad_message if the bytes are not one, or it does not fit Lua.
void push_decoded(lua_State* lua, std::string_view bytes, Payload payload = Payload::message);
/// Pushes each item of an array, and gives their number.
int push_items(lua_State* lua, std::string_view bytes);

}  // namespace molt::lua
