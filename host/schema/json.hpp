// Between what people type and read, as JSON, and what services exchange. Heavy: for source files only.
#pragma once

#include <molt/error.hpp>
#include <nlohmann/json.hpp>

#include "schema/schema.hpp"

namespace molt::host {

using Json = nlohmann::ordered_json;

/// A value that does not fit its type.
struct BadInput : Error {
  BadInput(std::vector<std::string> where, const std::string& why);

  /// Keys, and indexes in decimal, from the outside in.
  std::vector<std::string> path;
  std::string cause;
};

/// Throws bad_message for text that is not JSON, repeats a key, or nests `leeway` levels deeper than a payload may.
Json parse_json(std::string_view text, std::size_t leeway = 0);
/// Adds a key that the object is known to lack. Its own interface scans for the key first, which is quadratic.
void append_member(Json& object, std::string key, Json value);
/// On one line, with invalid UTF-8 replaced.
std::string dump_json(const Json& json);

/// In a file every value may have come out of a variable, so a string can stand for a number or a bool; and a bare
/// number is no duration, since nobody means nanoseconds.
enum class Source : std::uint8_t { command, file };

/// Encodes strictly: an unknown field, or a value that does not fit, throws BadInput.
std::string encode_json(const Json& json, const Type& type, Source source);

enum class BytesAs : std::uint8_t { numbers, text_if_printable };

/// For display. Throws bad_message if the bytes are not one value.
Json decode_to_json(std::string_view encoded, BytesAs bytes_as = BytesAs::numbers);

}  // namespace molt::host
