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

/// As flat.hpp has it. Its codec has put() and scan() in place of write(), and `longest` and `levels` of nesting.
template <class T>
concept Flat = Codec<T>::longest > 0;

template <class T>
[[gnu::always_inline]] inline void write(Writer& out, const T& value) {
  if constexpr (Flat<T>) {
    out.advance(Codec<T>::put(out.reserve(Codec<T>::longest, Codec<T>::levels), value));
  } else {
    Codec<T>::write(out, value);
  }
}

template <class T>
[[gnu::noinline]] void read_slowly(Reader& in, T& value) {
  Codec<T>::read(in, value);
}

template <class T>
[[gnu::always_inline]] inline void read(Reader& in, T& value) {
  if constexpr (Flat<T>) {
    if (!in.scan<Codec<T>>(value)) [[unlikely]]
      read_slowly(in, value);
  } else {
    Codec<T>::read(in, value);
  }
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

template <Number T>
struct NumberCodec : Scalar<Codec<T>> {
  static constexpr std::size_t longest = longest_number;
  static constexpr int levels = 0;
  [[gnu::always_inline]] static char* put(char* at, T value) noexcept { return put_number(at, value); }
  [[gnu::always_inline]] static const char* scan(const char* at, auto end, T& value) noexcept {
    return scan_number(at, end, value);
  }
};

template <>
struct Codec<bool> : NumberCodec<bool> {
  static constexpr std::string_view name = "bool";
  static void read(Reader& in, bool& value) { value = in.boolean(); }
};

template <std::integral T>
struct Codec<T> : NumberCodec<T> {
  static constexpr std::string_view name =
      std::array{"u8", "u16", "u32", "u64", "i8", "i16", "i32", "i64"}[(std::is_signed_v<T> ? 4 : 0) +
                                                                       std::countr_zero(sizeof(T))];
  static void read(Reader& in, T& value) { value = in.integer<T>(); }
};

template <class T>
  requires std::same_as<T, float> || std::same_as<T, double>
struct Codec<T> : NumberCodec<T> {
  static constexpr std::string_view name = sizeof(T) == 4 ? "f32" : "f64";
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
  static void read(Reader& in, std::string& value) { value = std::string(in.string()); }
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
  /// In whole words.
  static constexpr auto storage = [] {
    std::array<char, (header + name.size() + 7) / 8 * 8> bytes{'\xd9'};
    bytes[header - 1] = static_cast<char>(header == 1 ? 0xa0 | name.size() : name.size());
    std::copy(name.begin(), name.end(), bytes.begin() + header);
    return bytes;
  }();
  static constexpr std::string_view bytes{storage.data(), header + name.size()};

  /// It needs room for all of `storage`.
  [[gnu::always_inline]] static char* put(char* at) noexcept {
    std::memcpy(at, storage.data(), storage.size());
    return at + bytes.size();
  }
  /// Whether it is at `at`, with something after it.
  [[gnu::always_inline]] static bool is_at(const char* at, const char* end) noexcept {
    return has_bytes(at, end, bytes.size() + 1) && std::memcmp(at, bytes.data(), bytes.size()) == 0;
  }
  /// With bytes to spare, the last word can be read whole.
  [[gnu::always_inline]] static bool is_at(const char* at, FarEnd /*end*/) noexcept {
    constexpr std::size_t last = storage.size() - 8;
    std::uint64_t word = 0;
    std::uint64_t wanted = 0;
    std::memcpy(&word, at + last, 8);
    std::memcpy(&wanted, storage.data() + last, 8);
    const std::uint64_t mask = big_endian(UINT64_MAX << (8 * (storage.size() - bytes.size())));
    return std::memcmp(at, storage.data(), last) == 0 && (word & mask) == wanted;
  }
};

template <class T, class Field>
using FieldType = std::remove_cvref_t<decltype(std::declval<T>().*Field::pointer)>;

template <class T>
struct IsUnknownOf {
  template <class Field>
  using fn = std::is_same<FieldType<T, Field>, Unknown>;
};

template <class Field, class T>
[[gnu::always_inline]] inline void write_field(Writer& out, const T& field) {
  constexpr std::size_t key = Key<Field>::storage.size();
  if constexpr (Flat<T>) {
    out.advance(Codec<T>::put(Key<Field>::put(out.reserve(key + Codec<T>::longest, Codec<T>::levels)), field));
  } else {
    out.advance(Key<Field>::put(out.reserve(key)));
    write(out, field);
  }
}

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

/// What a struct's codec gains if its fields are flat.
template <bool IsFlat, class T, class... F>
struct FlatStruct {};

template <class T, class... F>
struct FlatStruct<true, T, F...> {
  static constexpr std::size_t longest = (3 + ... + (Key<F>::storage.size() + Codec<FieldType<T, F>>::longest));
  static constexpr int levels = 1 + std::max({0, Codec<FieldType<T, F>>::levels...});

  static inline char* put(char* at, [[maybe_unused]] const T& value) noexcept {
    std::memcpy(at, header.data(), header.size());
    at += header.size();
    ((at = Codec<FieldType<T, F>>::put(Key<F>::put(at), value.*F::pointer)), ...);
    return at;
  }

  [[gnu::always_inline]] static const char* scan(const char* at, auto end, [[maybe_unused]] T& value) noexcept {
    if (!has_bytes(at, end, header.size()) || std::memcmp(at, header.data(), header.size()) != 0) return nullptr;
    at += header.size();
    return (scan_field<F>(at, end, value) && ...) ? at : nullptr;
  }

 private:
  /// That of a map with this many entries.
  static constexpr auto header = [] {
    constexpr std::size_t count = sizeof...(F);
    if constexpr (count < 16) {
      return std::array{static_cast<char>(0x80 | count)};
    } else {
      return std::array{'\xde', static_cast<char>(count >> 8U), static_cast<char>(count)};
    }
  }();

  template <class Field>
  [[gnu::always_inline]] static bool scan_field(const char*& at, auto end, T& value) noexcept {
    if (!Key<Field>::is_at(at, end)) [[unlikely]]
      return false;
    at = Codec<FieldType<T, Field>>::scan(at + Key<Field>::bytes.size(), end, value.*Field::pointer);
    return at != nullptr;
  }
};

/// `F` are its fields, and `U` is its Unknown, if it has one.
template <class T, template <class...> class List, class... F, class... U>
struct StructCodec<T, List<F...>, List<U...>>
    : FlatStruct<(sizeof...(U) == 0) && (Flat<FieldType<T, F>> && ...), T, F...> {
  static_assert(sizeof...(U) <= 1, "molt: a struct can have only one molt::Unknown");
  static constexpr std::string_view name = name_of<T>();

  static void write(Writer& out, [[maybe_unused]] const T& value) {
    const Writer::Nested nested(out);
    out.map((sizeof...(F) + ... + (value.*U::pointer).count_));
    (write_field<F>(out, value.*F::pointer), ...);
    ((out.has_value = true, out.raw((value.*U::pointer).encoded_)), ...);
  }

  static void read(Reader& in, T& value) {
    const Reader::Nested nested(in);
    std::size_t left = in.map();
    ((value.*U::pointer = Unknown()), ...);
    // A writer built from the same declaration sends the keys in this order, which scan() has tried for a flat one.
    if constexpr (!Flat<T>)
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

/// A value's encoding, on the stack if it is short.
template <class T>
class Encoded {
 public:
  [[gnu::always_inline]] explicit Encoded(const T& value) { write(out_, value); }
  [[nodiscard]] molt_bytes abi() const noexcept { return out_.abi(); }

 private:
  Writer out_;
};

template <Flat T>
class Encoded<T> {
 public:
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): only what is written is read
  [[gnu::always_inline]] explicit Encoded(const T& value) noexcept
      : size_(static_cast<std::size_t>(Codec<T>::put(bytes_.data(), value) - bytes_.data())) {}
  [[nodiscard]] molt_bytes abi() const noexcept { return {bytes_.data(), size_}; }

 private:
  std::array<char, Codec<T>::longest> bytes_;
  std::size_t size_;
};

template <class T>
std::string encode(const T& value) {
  return std::string(view(Encoded<T>(value).abi()));
}

/// Reads all that `in` holds into `value`, or throws bad_message.
template <class T>
void decode_into(Reader&& in, T& value) {
  try {
    read(in, value);
    in.finish();
  } catch (const Misfit& misfit) {
    throw make_error(MOLT_BAD_MESSAGE, misfit.text());
  }
}

template <class T>
[[gnu::always_inline]] inline void decode_into(std::string_view bytes, T& value) {
  if constexpr (Flat<T>) {
    if (!bytes.empty() &&
        Codec<T>::scan(bytes.data(), bytes.data() + bytes.size(), value) == bytes.data() + bytes.size()) [[likely]]
      return;
  }
  decode_into(Reader(bytes), value);
}

template <class T>
T decode(std::string_view bytes) {
  T value{};
  decode_into(bytes, value);
  return value;
}

template <class T>
std::string schema_of() {
  Schema schema;
  Codec<T>::describe(schema);
  return schema.text;
}

}  // namespace molt::detail
