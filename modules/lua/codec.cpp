#include "codec.hpp"

#include "values.hpp"

namespace molt::lua {
namespace {

using detail::Misfit;
using Kind = detail::Reader::Type;

/// A MessagePack extension of 8 bytes, of type 2. Only states have it.
constexpr std::string_view reply_tag = "\xd7\x02";
/// One of a byte, of type 3.
constexpr std::string_view cjson_null("\xd4\x03\x00", 3);
char saved_nil = 0;
/// What one level needs: a key, a value, and room to work on them.
constexpr std::size_t slots_per_level = 12;

/// Takes a table, and gives a plain one with what its __pairs lists.
int copy_pairs(lua_State* lua) {
  lua_newtable(lua);
  luaL_getmetafield(lua, 1, "__pairs");
  lua_pushvalue(lua, 1);
  for (lua_call(lua, 1, 3);; lua_replace(lua, 5)) {
    for (int part = 3; part <= 5; ++part) lua_pushvalue(lua, part);
    lua_call(lua, 2, 2);
    if (lua_isnil(lua, -2)) break;
    lua_pushvalue(lua, -2);
    lua_insert(lua, -2);
    lua_rawset(lua, 2);
  }
  lua_settop(lua, 2);
  return 1;
}

class Encoder {
 public:
  Encoder(lua_State* lua, detail::Writer& out, std::size_t limit, Payload payload)
      : lua_(lua), out_(out), limit_(limit), payload_(payload) {}

  void write_whole(int index) try { write(lua_absindex(lua_, index), nullptr); } catch (const Misfit& misfit) {
    const char* root = payload_ == Payload::state ? "state" : "the value";
    const bool has_root = payload_ == Payload::state || !misfit.path.starts_with('.');
    throw std::invalid_argument(
        fmt::format("{:.300} {}", has_root ? root + misfit.path : misfit.path.substr(1), misfit.cause));
  }

 private:
  /// The tables that a value is in, from the inside out.
  struct Outer {
    const void* table;
    const Outer* next;
    int depth;
  };

  void write(int index, const Outer* outer) {
    switch (lua_type(lua_, index)) {
      case LUA_TNONE:
      case LUA_TNIL: return out_.nil();
      case LUA_TBOOLEAN: return out_.boolean(lua_toboolean(lua_, index) != 0);
      case LUA_TNUMBER:
        return lua_isinteger(lua_, index) != 0 ? out_.integer(lua_tointeger(lua_, index))
                                               : out_.real(lua_tonumber(lua_, index));
      case LUA_TSTRING: return write_string(string_at(lua_, index));
      case LUA_TTABLE: return write_table(index, outer);
      default: return write_other(index);
    }
  }

  /// A table that is reached twice is written twice, so a small value can have a huge encoding.
  void make_room(std::size_t size) const {
    if (out_.bytes().size() + size > limit_)
      throw detail::make_error(MOLT_TOO_LARGE, fmt::format("the value takes more than {} bytes", limit_));
  }

  void write_string(std::string_view text) {
    make_room(text.size());
    out_.string(text);
  }

  void write_other(int index) {
    reserve_stack(lua_, slots_per_level);
    if (const molt_address* address = to_address(lua_, index)) return out_.address(*address);
    if (const std::uint64_t* number = to_unsigned(lua_, index)) return out_.natural(*number);
    if (lua_islightuserdata(lua_, index) && lua_touserdata(lua_, index) == nullptr)
      return payload_ == Payload::message ? out_.nil() : out_.raw(cjson_null);
    if (lua_touserdata(lua_, index) == &saved_nil) return out_.nil();
    const std::uint64_t* kept = to_reply(lua_, index);
    if (kept == nullptr)
      throw Misfit{fmt::format("is a {}, which cannot be {}", luaL_typename(lua_, index), verb()), {}};
    if (payload_ != Payload::state) throw Misfit{"is a kept reply, which only molt.forward can pass on", {}};
    const std::uint64_t id = detail::big_endian(*kept);
    out_.raw(reply_tag);
    out_.raw({reinterpret_cast<const char*>(&id), sizeof id});
  }

  [[nodiscard]] const char* verb() const { return payload_ == Payload::state ? "saved" : "sent"; }

  void write_table(int index, const Outer* outer) {
    const Outer own{lua_topointer(lua_, index), outer, outer != nullptr ? outer->depth + 1 : 1};
    for (const Outer* each = outer; each != nullptr; each = each->next) {
      if (each->table == own.table) throw Misfit{fmt::format("makes a cycle, which cannot be {}", verb()), {}};
    }
    if (own.depth > detail::max_depth) throw Misfit{fmt::format("nests more than {} deep", detail::max_depth), {}};
    make_room(1);
    reserve_stack(lua_, slots_per_level);
    if (payload_ == Payload::state || luaL_getmetafield(lua_, index, "__pairs") == LUA_TNIL)
      return write_entries(index, own);
    lua_pop(lua_, 1);
    has_run_code_ = true;
    lua_pushcfunction(lua_, copy_pairs);
    lua_pushvalue(lua_, index);
    Interpreter::of(lua_).call(lua_, 1, 1);
    write_entries(lua_gettop(lua_), own);
    lua_pop(lua_, 1);
  }

  void write_entries(int table, const Outer& own) {
    const lua_Unsigned length = lua_rawlen(lua_, table);
    std::size_t count = 0;
    bool is_sequence = length != 0;
    for (lua_pushnil(lua_); lua_next(lua_, table) != 0; lua_pop(lua_, 1)) {
      ++count;
      is_sequence = is_sequence && lua_isinteger(lua_, -2) != 0 &&
                    static_cast<lua_Unsigned>(lua_tointeger(lua_, -2)) - 1 < length;
    }
    const int key = lua_gettop(lua_) + 1;
    if ((is_sequence && count == length) || (count == 0 && is_marked_as_array(lua_, table))) {
      out_.array(count);
      for (lua_Integer at = 1; at <= static_cast<lua_Integer>(count); ++at, lua_pop(lua_, 2)) {
        lua_pushinteger(lua_, at);
        lua_rawgeti(lua_, table, at);
        write_member(key, own);
      }
      return;
    }
    // A __pairs further in could remove the key, and lua_next would then raise.
    out_.map(count);
    for (lua_pushnil(lua_); lua_next(lua_, table) != 0; lua_pop(lua_, 1), --count) {
      write_key(key, own);
      write_member(key, own);
      if (has_run_code_ && !has_key(table, key)) changed();
    }
    if (count != 0) changed();
  }

  [[noreturn]] static void changed() { throw Misfit{"was changed while it was being encoded", {}}; }

  [[nodiscard]] bool has_key(int table, int key) const {
    lua_pushvalue(lua_, key);
    const bool is_there = lua_rawget(lua_, table) != LUA_TNIL;
    lua_pop(lua_, 1);
    return is_there;
  }

  void write_key(int key, const Outer& own) try {
    // What else refers to that table would refer to a copy.
    if (payload_ == Payload::state && lua_istable(lua_, key)) throw Misfit{"is a table, which cannot be saved", {}};
    write(key, &own);
  } catch (Misfit& misfit) {
    misfit.cause = "has a key that " + misfit.cause;
    misfit.path.clear();
    throw;
  }

  /// The value is above its key.
  void write_member(int key, const Outer& own) try { write(key + 1, &own); } catch (Misfit& misfit) {
    if (lua_type(lua_, key) == LUA_TSTRING) {
      misfit.path.insert(0, fmt::format(".{:.64}", string_at(lua_, key)));
    } else if (lua_isinteger(lua_, key) != 0) {
      misfit.path.insert(0, fmt::format("[{}]", lua_tointeger(lua_, key)));
    } else {
      misfit.path.insert(0, fmt::format("[a {}]", luaL_typename(lua_, key)));
    }
    throw;
  }

  lua_State* lua_;
  detail::Writer& out_;
  std::size_t limit_;
  Payload payload_;
  bool has_run_code_ = false;
};

class Decoder {
 public:
  Decoder(lua_State* lua, std::string_view bytes, Payload payload)
      : in(bytes), lua_(lua), interpreter_(Interpreter::of(lua)), payload_(payload) {}

  void read(int depth) {
    switch (in.type()) {
      case Kind::nil: in.nil(); return lua_pushnil(lua_);
      case Kind::boolean: return lua_pushboolean(lua_, in.boolean() ? 1 : 0);
      case Kind::integer:
        return *in.position() == '\xcf' ? read_unsigned() : lua_pushinteger(lua_, in.integer<lua_Integer>());
      case Kind::real: return lua_pushnumber(lua_, in.real());
      case Kind::string:
      case Kind::binary: push(lua_, in.string()); break;
      case Kind::array: read_array(enter(depth)); break;
      case Kind::map: read_map(enter(depth)); break;
      case Kind::extension: read_extension(); break;
    }
    interpreter_.check_memory(lua_);
  }

  detail::Reader in;

 private:
  [[nodiscard]] int enter(int depth) const {
    if (depth == detail::max_payload_depth) detail::Reader::too_deep(depth);
    reserve_stack(lua_, slots_per_level);
    return depth + 1;
  }

  /// A count is only a claim until the items have been read.
  static int room_for(std::size_t count) { return static_cast<int>(std::min<std::size_t>(count, 1024)); }

  void read_array(int depth) {
    const std::size_t count = in.array();
    lua_createtable(lua_, room_for(count), 0);
    if (count == 0) mark_as_array(lua_);
    for (lua_Integer at = 1; at <= static_cast<lua_Integer>(count); ++at) {
      read(depth);
      lua_rawseti(lua_, -2, at);
    }
  }

  void read_map(int depth) {
    std::size_t count = in.map();
    for (lua_createtable(lua_, 0, room_for(count)); count > 0; --count) {
      const bool is_named = in.type() == Kind::string;
      is_named ? push(lua_, in.string()) : read(depth);
      if (!is_named && (lua_isnil(lua_, -1) || lua_rawequal(lua_, -1, -1) == 0))
        detail::Reader::fail("a key is null or not a number, which Lua cannot hold");
      if (payload_ == Payload::state && depth == 1 && in.nil()) {
        push_saved_nil(lua_);
      } else {
        read(depth);
      }
      lua_rawset(lua_, -3);
    }
  }

  /// Only molt.unsigned writes such a number into a state.
  void read_unsigned() {
    const auto number = in.integer<std::uint64_t>();
    if (payload_ == Payload::state && number > INT64_MAX) return push_unsigned(lua_, number);
    lua_pushinteger(lua_, static_cast<lua_Integer>(number));
  }

  void read_extension() {
    const std::string_view bytes = in.skip();
    if (bytes == cjson_null) return lua_pushlightuserdata(lua_, nullptr);
    if (payload_ != Payload::state || !bytes.starts_with(reply_tag))
      return push_address(lua_, detail::Reader(bytes).address());
    std::uint64_t id = 0;
    bytes.copy(reinterpret_cast<char*>(&id), sizeof id, reply_tag.size());
    push_saved_reply(lua_, detail::big_endian(id));
  }

  lua_State* lua_;
  Interpreter& interpreter_;
  Payload payload_;
};

template <class Read>
int decode(lua_State* lua, std::string_view bytes, Payload payload, Read read) try {
  Decoder decoder(lua, bytes, payload);
  const int count = read(decoder);
  decoder.in.finish();
  return count;
} catch (const Misfit& misfit) {
  throw detail::make_error(MOLT_BAD_MESSAGE, misfit.text());
}

}  // namespace

void push_saved_nil(lua_State* lua) { lua_pushlightuserdata(lua, &saved_nil); }

Encoded::Encoded(lua_State* lua, int index, std::size_t limit, Payload payload) {
  Encoder(lua, out_, limit, payload).write_whole(index);
}

Encoded::Encoded(lua_State* lua, Range values, std::size_t limit) {
  Encoder encoder(lua, out_, limit, Payload::packed);
  out_.array(static_cast<std::size_t>(std::max(0, values.last - values.first + 1)));
  for (int index = values.first; index <= values.last; ++index) encoder.write_whole(index);
}

void push_decoded(lua_State* lua, std::string_view bytes, Payload payload) {
  decode(lua, bytes, payload, [](Decoder& decoder) {
    decoder.read(0);
    return 1;
  });
}

int push_items(lua_State* lua, std::string_view bytes) {
  return decode(lua, bytes, Payload::message, [lua](Decoder& decoder) {
    const std::size_t count = decoder.in.array();
    reserve_stack(lua, count + slots_per_level);
    for (std::size_t item = 0; item < count; ++item) decoder.read(1);
    return static_cast<int>(count);
  });
}

}  // namespace molt::lua
