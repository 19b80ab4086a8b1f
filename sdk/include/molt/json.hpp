// JSON, for any type that a message can hold. docs/http.md says how each type is spelled. It needs nlohmann's header.
#pragma once

#include <molt/detail/json_reader.hpp>
#include <molt/detail/json_writer.hpp>

namespace molt {

/// On one line. Invalid UTF-8 is replaced. Throws bad_message, with the field, for a number that is not finite.
template <class T>
std::string to_json(const T& value) {
  detail::Writer out;
  detail::write(out, value);
  return detail::JsonWriter::of(out.bytes());
}

/// Fields that a struct lacks are skipped, and those that the text lacks keep their defaults. Throws bad_json, with the
/// field, if the text is no JSON or does not fit a T. Should that end a handler of HttpIncoming, its client gets 400.
template <class T>
T from_json(std::string_view text) {
  T value{};
  try {
    const std::string encoded = detail::JsonReader::encode(text);
    detail::Reader in(encoded);
    in.json_bytes = detail::JsonReader::bytes_of;
    detail::read(in, value);
  } catch (const detail::Misfit& misfit) {
    throw Error("bad_json", misfit.text());
  }
  return value;
}

}  // namespace molt
