// Codec<T> says how a T is written, read and described. This file has the scalars and structs.
#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <memory>
#include <molt/address.hpp>
#include <molt/codec.hpp>
#include <molt/describe.hpp>
#include <molt/detail/reader.hpp>
#include <vector>

namespace molt::detail {

/// A schema being written, as JSON text.
struct Schema {
  std::string text;
  /// The structs being described, outermost first, so that one that contains itself becomes a reference.
  std::vector<std::string_view> open;

  void add(std::string_view more) { text += more; }
  void quote(std::string_view word) { text.append("\"").append(word).append("\""); }
  /// Starts an item of an array or an object.
  void separate() {
    if (text.back() != '[' && text.back() != '{') text += ',';
  }
};

template <class T>
struct Codec {
  static_assert(
      sizeof(T) == 0,
      "molt: unsupported field type; a struct needs MOLT_STRUCT, an enum MOLT_ENUM, and any other a molt::Codec");
  static void write(Writer& out, const T& value);
  static void read(Reader& in, T& value);
  static void describe(Schema& schema);
};

template <class T>
[[gnu::always_inline]] inline void write(Writer& out, const T& value) {
  Codec<T>::write(out, value);
}

template <class T>
[[gnu::always_inline]] inline void read(Reader& in, T& value) {
  Codec<T>::read(in, value);
}

/// The base of a codec whose schema is one word: its `name`.
template <class Self>
struct Scalar {
  static void describe(Schema& schema) { schema.quote(Self::name); }
};

template <>
struct Codec<std::monostate> : Scalar<Codec<std::monostate>> {
  static constexpr std::string_view name = "null";
  static void write(Writer& out, std::monostate /*value*/) { out.nil(); }
  /// Whoever expects nothing can ignore anything, so a message may gain a reply.
  static void read(Reader& in, std::monostate& /*value*/) { in.skip(); }
};

template <>
struct Codec<bool> : Scalar<Codec<bool>> {
  static constexpr std::string_view name = "bool";
  static void write(Writer& out, bool value) { out.boolean(value); }
  static void read(Reader& in, bool& value) { value = in.boolean(); }
};

template <std::integral T>
struct Codec<T> : Scalar<Codec<T>> {
  static constexpr std::string_view name =
      std::array{"u8", "u16", "u32", "u64", "i8", "i16", "i32", "i64"}[(std::is_signed_v<T> ? 4 : 0) +
                                                                       std::countr_zero(sizeof(T))];
  [[gnu::always_inline]] static void write(Writer& out, T value) {
    if constexpr (std::is_signed_v<T>) {
      out.integer(value);
    } else {
      out.natural(value);
    }
  }
  [[gnu::always_inline]] static void read(Reader& in, T& value) { value = in.integer<T>(); }
};

template <class T>
  requires std::same_as<T, float> || std::same_as<T, double>
struct Codec<T> : Scalar<Codec<T>> {
  static constexpr std::string_view name = sizeof(T) == 4 ? "f32" : "f64";
  static void write(Writer& out, T value) { out.real(value); }
  static void read(Reader& in, T& value) {
    const double wide = in.real();
    value = static_cast<T>(wide);
    if (std::isfinite(wide) && !std::isfinite(value)) Reader::out_of_range(wide);
  }
};

template <>
struct Codec<std::string> : Scalar<Codec<std::string>> {
  static constexpr std::string_view name = "string";
  static void write(Writer& out, const std::string& value) { out.string(value); }
  static void read(Reader& in, std::string& value) { value = in.string(); }
};

/// Nanoseconds, or the nearest that 64 bits hold.
template <class Rep, class Period>
constexpr std::int64_t to_nanoseconds(std::chrono::duration<Rep, Period> duration) {
  constexpr std::chrono::duration<double> limit = std::chrono::nanoseconds::max() - std::chrono::seconds(1);
  const std::chrono::duration<double> seconds = duration;
  if (!(seconds < limit)) return INT64_MAX;
  return seconds > -limit ? std::chrono::ceil<std::chrono::nanoseconds>(duration).count() : INT64_MIN;
}

template <class Rep, class Period>
struct Codec<std::chrono::duration<Rep, Period>> : Scalar<Codec<std::chrono::duration<Rep, Period>>> {
  using Duration = std::chrono::duration<Rep, Period>;
  static constexpr std::string_view name = "duration";
  static void write(Writer& out, Duration value) { out.integer(to_nanoseconds(value)); }
  static void read(Reader& in, Duration& value) {
    const auto count = in.integer<std::int64_t>();
    if (count == INT64_MAX || count == INT64_MIN) {
      value = count > 0 ? Duration::max() : Duration::min();
      return;
    }
    value = std::chrono::duration_cast<Duration>(std::chrono::nanoseconds(count));
    if (std::is_integral_v<Rep> && to_nanoseconds(value) != count) {
      Reader::fail(fmt::format("{} ns does not fit the field's unit", count));
    }
  }
};

template <class Clock, class Duration>
struct Codec<std::chrono::time_point<Clock, Duration>> : Scalar<Codec<std::chrono::time_point<Clock, Duration>>> {
  using Time = std::chrono::time_point<Clock, Duration>;
  static constexpr std::string_view name = Clock::is_steady ? "steady_time" : "wall_time";
  static void write(Writer& out, Time value) { detail::write(out, value.time_since_epoch()); }
  static void read(Reader& in, Time& value) {
    Duration since_epoch{};
    detail::read(in, since_epoch);
    value = Time(since_epoch);
  }
};

template <>
struct Codec<Address> : Scalar<Codec<Address>> {
  static constexpr std::string_view name = "address";
  static void write(Writer& out, Address value) { out.address(value.raw()); }
  static void read(Reader& in, Address& value) {
    if (in.type() != Reader::Type::string) {
      value = Address(in.address());
      return;
    }
    const std::optional<Address> parsed = Address::parse(in.string());
    if (!parsed) Reader::fail("the string is not an address");
    value = *parsed;
  }
};

template <Named T>
  requires std::is_enum_v<T>
struct Codec<T> {
  static constexpr std::string_view name = name_of<T>();
  static constexpr auto enumerators = []<template <class...> class List, class... D>(List<D...>) {
    return std::array{std::pair<std::string_view, T>(D::name, D::value)...};
  }(boost::describe::describe_enumerators<T>());

  static void write(Writer& out, T value) {
    for (const auto& [word, known] : enumerators) {
      if (known == value) return out.string(word);
    }
    throw make_error(MOLT_BAD_MESSAGE, fmt::format("{} is not listed in MOLT_ENUM({})", +fmt::underlying(value), name));
  }
  static void read(Reader& in, T& value) {
    const std::string_view given = in.string();
    for (const auto& [word, known] : enumerators) {
      if (word != given) continue;
      value = known;
      return;
    }
    Reader::fail(fmt::format("'{:.64}' is not a {}", given, name));
  }
  static void describe(Schema& schema) {
    schema.add(R"({"enum":[)");
    for (const auto& enumerator : enumerators) {
      schema.separate();
      schema.quote(enumerator.first);
    }
    schema.add("]}");
  }
};

template <class T>
concept HasOwnCodec = requires(const T& value) { molt::Codec<T>::encode(value); };

template <HasOwnCodec T>
struct Codec<T> {
  using Other = std::remove_cvref_t<decltype(molt::Codec<T>::encode(std::declval<const T&>()))>;
  static constexpr std::string_view name = Codec<Other>::name;

  static void write(Writer& out, const T& value) { detail::write(out, molt::Codec<T>::encode(value)); }
  static void read(Reader& in, T& value) {
    Other other{};
    detail::read(in, other);
    try {
      value = molt::Codec<T>::decode(std::move(other));
    } catch (const std::exception& error) {
      Reader::fail(error.what());
    }
  }
  static void describe(Schema& schema) { Codec<Other>::describe(schema); }
};

/// A field's name as it is on the wire, so that writing it is one copy and matching it one comparison.
template <class Field>
struct Key {
  static constexpr std::string_view name = Field::name;
  static constexpr std::size_t header = name.size() < 32 ? 1 : 2;
  static constexpr auto storage = [] {
    std::array<char, header + name.size()> bytes{'\xd9'};
    bytes[header - 1] = static_cast<char>(header == 1 ? 0xa0 | name.size() : name.size());
    std::copy(name.begin(), name.end(), bytes.begin() + header);
    return bytes;
  }();
  static constexpr std::string_view bytes{storage.data(), storage.size()};
};

template <class T, class Field>
using FieldType = std::remove_cvref_t<decltype(std::declval<T>().*Field::pointer)>;

template <class T>
struct IsUnknownOf {
  template <class Field>
  using fn = std::is_same<FieldType<T, Field>, Unknown>;
};

template <class Field, class T>
[[gnu::always_inline]] inline bool read_field(Reader& in, T& value) {
  const char* start = in.position();
  try {
    detail::read(in, value.*Field::pointer);
  } catch (Misfit& misfit) {
    if (!in.skips_misfits) {
      misfit.path.insert(0, Field::name).insert(0, ".");
      throw;
    }
    value.*Field::pointer = std::move((*std::make_unique<T>()).*Field::pointer);
    in.rewind(start);
    in.skip();
  }
  return true;
}

/// `F` are its fields, and `U` is its Unknown, if it has one.
template <class T, template <class...> class List, class... F, class... U>
struct StructCodec<T, List<F...>, List<U...>> {
  static_assert(sizeof...(U) <= 1, "molt: a struct can have only one molt::Unknown");
  static constexpr std::string_view name = name_of<T>();

  static void write(Writer& out, [[maybe_unused]] const T& value) {
    const Writer::Nested nested(out);
    out.map((sizeof...(F) + ... + (value.*U::pointer).count_));
    ((out.raw(Key<F>::bytes), detail::write(out, value.*F::pointer)), ...);
    ((out.has_value = true, out.raw((value.*U::pointer).encoded_)), ...);
  }

  static void read(Reader& in, T& value) {
    const Reader::Nested nested(in);
    std::size_t left = in.map();
    ((value.*U::pointer = Unknown()), ...);
    // A writer built from the same declaration sends the keys in this order.
    static_cast<void>(((left > 0 && in.accept(Key<F>::bytes) && (--left, read_field<F>(in, value))) && ...));
    if (left > 0) read_in_any_order(in, value, left);
  }

  static void describe(Schema& schema) {
    const bool recursive = std::find(schema.open.begin(), schema.open.end(), name) != schema.open.end();
    schema.add(recursive ? R"({"ref":)" : R"({"struct":)");
    schema.quote(name);
    if (recursive) return schema.add("}");
    schema.open.push_back(name);
    schema.add(R"(,"fields":{)");
    ((schema.separate(), schema.quote(F::name), schema.add(":"), Codec<FieldType<T, F>>::describe(schema)), ...);
    schema.add(sizeof...(U) == 0 ? "}}" : R"(},"keeps_unknown":true})");
    schema.open.pop_back();
  }

 private:
  [[gnu::noinline]] static void read_in_any_order(Reader& in, [[maybe_unused]] T& value, std::size_t left) {
    for (; left > 0; --left) {
      [[maybe_unused]] const char* start = in.position();
      [[maybe_unused]] const std::string_view key = in.string();
      if (((key == Key<F>::name && read_field<F>(in, value)) || ...)) continue;
      in.skip();
      (keep(in, {start, in.position()}, value.*U::pointer), ...);
    }
  }

  static void keep(Reader& in, std::string_view entry, Unknown& unknown) {
    if (!in.may_keep(entry.begin())) return;
    unknown.encoded_ += entry;
    ++unknown.count_;
  }
};

template <Named T>
  requires std::is_class_v<T>
struct Codec<T> : StructCodec<T, boost::mp11::mp_remove_if_q<Fields<T>, IsUnknownOf<T>>,
                              boost::mp11::mp_copy_if_q<Fields<T>, IsUnknownOf<T>>> {};

template <class T>
std::string encode(const T& value) {
  Writer out;
  write(out, value);
  return std::string(out.bytes());
}

/// Reads all that `in` holds into `value`, or throws bad_message.
template <class T>
[[gnu::always_inline]] inline void decode_into(Reader in, T& value) {
  try {
    read(in, value);
    in.finish();
  } catch (const Misfit& misfit) {
    throw make_error(MOLT_BAD_MESSAGE, misfit.text());
  }
}

template <class T>
T decode(std::string_view bytes) {
  T value{};
  decode_into(Reader(bytes), value);
  return value;
}

template <class T>
std::string schema_of() {
  Schema schema;
  Codec<T>::describe(schema);
  return schema.text;
}

}  // namespace molt::detail
