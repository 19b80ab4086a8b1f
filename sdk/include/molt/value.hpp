// The field types that molt adds to the standard ones.
#pragma once

#include <molt/detail/canonical.hpp>
#include <molt/detail/containers.hpp>

namespace molt {

/// Bytes that are not text. They convert from and to strings, since that is what most libraries take.
struct Bytes : std::string {
  using std::string::string;
  Bytes() = default;
  Bytes(std::string bytes) : std::string(std::move(bytes)) {}
};

/// One of a service's timers. It means nothing to another service. The default one is no timer.
enum class TimerId : std::uint64_t {};

/// One of an entity's posts. Unlike a TimerId, it outlives the instance. The default one is no post.
struct PostId {
  std::int64_t due = 0;
  std::uint64_t number = 0;
  std::string to;

  friend auto operator<=>(const PostId&, const PostId&) = default;
};
MOLT_STRUCT(PostId, due, number, to)

/// Any value that a field can hold, kept in its encoding. The default one is null.
class Value {
 public:
  Value() = default;

  template <class T>
  static Value of(const T& value) {
    if constexpr (std::is_convertible_v<const T&, const char*>) {
      return of(std::string(value));
    } else {
      detail::Writer out;
      detail::write(out, value);
      // A Value inside adds its levels to those around it, and together they may be too many.
      return out.has_value ? from_encoded(out.bytes()) : Value(std::string(out.bytes()));
    }
  }

  /// Throws bad_message unless `bytes` are exactly one MessagePack value.
  static Value from_encoded(std::string_view bytes) { return detail::decode<Value>(bytes); }

  /// Throws bad_message if the value does not fit a T.
  template <class T>
  [[nodiscard]] T as() const {
    return detail::decode<T>(encoded_);
  }

  [[nodiscard]] bool is_null() const noexcept { return encoded_ == "\xc0"; }
  [[nodiscard]] const std::string& encoded() const noexcept { return encoded_; }
  /// The width of a number or a length does not count, nor the order of a map's keys. 1 and 1.0 differ.
  friend bool operator==(const Value& a, const Value& b) {
    return a.encoded_ == b.encoded_ || detail::canonical(a.encoded_) == detail::canonical(b.encoded_);
  }

 private:
  friend struct detail::Codec<Value>;
  explicit Value(std::string encoded) : encoded_(std::move(encoded)) {}

  std::string encoded_ = "\xc0";
};

namespace detail {

template <>
struct Codec<Bytes> : Scalar<Codec<Bytes>> {
  static constexpr std::string_view name = "bytes";
  static void write(Writer& out, const Bytes& value) { out.binary(value); }
  static void read(Reader& in, Bytes& value) {
    value.assign(in.string());
    if (in.json_bytes != nullptr) [[unlikely]]
      value = in.json_bytes(value);
  }
};

/// The base of the codec of an id that the host gives out.
template <class Id>
struct IdCodec : Scalar<Codec<Id>> {
  static void write(Writer& out, Id value) { out.natural(static_cast<std::uint64_t>(value)); }
  static void read(Reader& in, Id& value) { value = Id{in.integer<std::uint64_t>()}; }
};

template <>
struct Codec<TimerId> : IdCodec<TimerId> {
  static constexpr std::string_view name = "timer";
};

template <>
struct Codec<Value> : Scalar<Codec<Value>> {
  static constexpr std::string_view name = "any";
  static void write(Writer& out, const Value& value) {
    out.has_value = true;
    out.raw(value.encoded_);
  }
  static void read(Reader& in, Value& value) { value.encoded_ = in.value(); }
};

}  // namespace detail
}  // namespace molt
