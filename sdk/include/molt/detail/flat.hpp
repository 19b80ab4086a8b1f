// Numbers, as plain functions on a pointer. A value made of these alone is flat: its encoding has a longest size, so
// room is found for it once, and it is read with its position in a register and nothing that can throw.
//
// put() needs room, and returns its end. scan() returns the end of what it has read. It knows only the forms that put()
// writes, and returns null for anything else, which a Reader then reads or refuses.
#pragma once

#include <bit>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

namespace molt::detail {

template <class T>
constexpr T big_endian(T value) noexcept {
  if constexpr (std::endian::native == std::endian::big || sizeof(T) == 1) {
    return value;
  } else if constexpr (sizeof(T) == 2) {
    return __builtin_bswap16(value);
  } else if constexpr (sizeof(T) == 4) {
    return __builtin_bswap32(value);
  } else {
    return __builtin_bswap64(value);
  }
}

template <class T>
concept Number = std::integral<T> || std::same_as<T, float> || std::same_as<T, double>;

/// Of any Number.
inline constexpr std::size_t longest_number = 9;

[[gnu::always_inline]] inline char* put_tag(char* at, std::uint64_t tag) noexcept {
  *at = static_cast<char>(tag);
  return at + 1;
}

/// It needs room for the longest number, since one wide store costs less than two narrow ones.
template <class Bits>
[[gnu::always_inline]] inline char* put_tagged(char* at, std::uint64_t tag, Bits bits) noexcept {
  if constexpr (sizeof bits == 8) {
    bits = big_endian(bits);
    std::memcpy(put_tag(at, tag), &bits, sizeof bits);
  } else {
    const std::uint64_t word = big_endian((tag << 56U) | (std::uint64_t{bits} << (56 - (8 * sizeof bits))));
    std::memcpy(at, &word, sizeof word);
  }
  return at + 1 + sizeof bits;
}

template <Number T>
[[gnu::always_inline]] inline char* put_number(char* at, T value) noexcept {
  if constexpr (std::same_as<T, bool>) {
    return put_tag(at, value ? 0xc3 : 0xc2);
  } else if constexpr (std::same_as<T, float>) {
    return put_tagged(at, 0xca, std::bit_cast<std::uint32_t>(value));
  } else if constexpr (std::same_as<T, double>) {
    return put_tagged(at, 0xcb, std::bit_cast<std::uint64_t>(value));
  } else {
    const auto bits = static_cast<std::uint64_t>(value);  // NOLINT(bugprone-signed-char-misuse): it is a number
    if (bits < 0x80) return put_tag(at, bits);
    if (bits <= 0xffff) return put_tagged(at, 0xcd, static_cast<std::uint16_t>(bits));
    if (bits <= 0xffffffff) return put_tagged(at, 0xce, static_cast<std::uint32_t>(bits));
    if constexpr (std::is_signed_v<T>) {
      if (const auto whole = static_cast<std::int64_t>(bits); whole < 0) {
        if (whole >= -32) return put_tag(at, bits);
        if (whole >= INT32_MIN) return put_tagged(at, 0xd2, static_cast<std::uint32_t>(bits));
        return put_tagged(at, 0xd3, bits);
      }
    }
    return put_tagged(at, 0xcf, bits);
  }
}

/// In place of the end of the bytes, where that is known to be beyond the longest encoding.
struct FarEnd {};

constexpr bool has_bytes(const char* at, const char* end, std::size_t count) noexcept {
  return static_cast<std::size_t>(end - at) >= count;
}
constexpr bool has_bytes(const char* /*at*/, FarEnd /*end*/, std::size_t /*count*/) noexcept { return true; }

/// Reads the Wire at `at`, if it is all there and fits.
template <class Wire, class T>
[[gnu::always_inline]] inline const char* scan_as(const char* at, auto end, T& value) noexcept {
  if (!has_bytes(at, end, sizeof(Wire))) [[unlikely]]
    return nullptr;
  if constexpr (std::floating_point<Wire>) {
    std::conditional_t<sizeof(Wire) == 4, std::uint32_t, std::uint64_t> bits = 0;
    std::memcpy(&bits, at, sizeof bits);
    value = std::bit_cast<Wire>(big_endian(bits));
  } else {
    using Standard = std::conditional_t<std::is_signed_v<T>, std::make_signed_t<T>, std::make_unsigned_t<T>>;
    std::make_unsigned_t<Wire> bits = 0;
    std::memcpy(&bits, at, sizeof bits);
    const auto wire = static_cast<Wire>(big_endian(bits));
    if (!std::in_range<Standard>(wire)) [[unlikely]]
      return nullptr;
    value = static_cast<T>(wire);  // NOLINT(bugprone-signed-char-misuse): it is a number
  }
  return at + sizeof(Wire);
}

/// `at` is before `end`.
template <Number T>
[[gnu::always_inline]] inline const char* scan_number(const char* at, auto end, T& value) noexcept {
  const unsigned tag = static_cast<std::uint8_t>(*at);
  if constexpr (std::same_as<T, bool>) {
    if (tag != 0xc2 && tag != 0xc3) return nullptr;
    value = tag == 0xc3;
    return at + 1;
  } else if constexpr (std::floating_point<T>) {
    return tag == (sizeof(T) == 4 ? 0xca : 0xcb) ? scan_as<T>(at + 1, end, value) : nullptr;
  } else {
    if (tag < 0x80) return scan_as<std::uint8_t>(at, FarEnd(), value);
    if (tag == 0xcd) return scan_as<std::uint16_t>(at + 1, end, value);
    if (tag == 0xce && sizeof(T) >= 4) return scan_as<std::uint32_t>(at + 1, end, value);
    if (tag == 0xcf && sizeof(T) == 8) return scan_as<std::uint64_t>(at + 1, end, value);
    if constexpr (std::is_signed_v<T>) {
      if (tag >= 0xe0) return scan_as<std::int8_t>(at, FarEnd(), value);
      if (tag == 0xd2) return scan_as<std::int32_t>(at + 1, end, value);
      if (tag == 0xd3 && sizeof(T) == 8) return scan_as<std::int64_t>(at + 1, end, value);
    }
    return nullptr;
  }
}

}  // namespace molt::detail
