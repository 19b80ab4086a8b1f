#pragma once

#include <fmt/format.h>

#include <bit>
#include <cstdint>
#include <cstring>
#include <molt/error.hpp>

namespace molt::detail {

/// How deep maps and arrays may nest in a type, and in a Value. Each is counted by itself, so that a Value which one
/// message has carried fits any other message, and any state.
inline constexpr int max_depth = 128;
/// So this is how deep a whole payload can be.
inline constexpr int max_payload_depth = 2 * max_depth;
/// The MessagePack extension type of an address.
inline constexpr std::uint8_t address_extension = 1;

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

/// Appends MessagePack to a buffer that starts on the stack.
class Writer {
 public:
  /// Counts one level of nesting while it lives.
  class Nested {
   public:
    explicit Nested(Writer& out) : out_(out) {
      if (out_.depth_ == max_depth) too_deep();
      ++out_.depth_;
    }
    Nested(const Nested&) = delete;
    Nested& operator=(const Nested&) = delete;
    ~Nested() { --out_.depth_; }

   private:
    Writer& out_;
  };

  /// A kept reply belongs to one service, so it may be written only as part of that service's state.
  bool writes_state = false;
  /// A Value has been written, whose own levels are not counted.
  bool has_value = false;

  [[nodiscard]] std::string_view bytes() const noexcept { return {buffer_.data(), buffer_.size()}; }
  [[nodiscard]] molt_bytes abi() const noexcept { return {buffer_.data(), buffer_.size()}; }

  [[gnu::always_inline]] void raw(std::string_view bytes) {
    if (!bytes.empty()) std::memcpy(extend(bytes.size()), bytes.data(), bytes.size());
  }
  void nil() { tag(0xc0); }
  void boolean(bool value) { tag(value ? 0xc3 : 0xc2); }
  void real(float value) { tagged(0xca, std::bit_cast<std::uint32_t>(value)); }
  void real(double value) { tagged(0xcb, std::bit_cast<std::uint64_t>(value)); }

  [[gnu::always_inline]] void natural(std::uint64_t value) {
    if (value < 0x80) return tag(value);
    if (value <= 0xffff) return tagged(0xcd, static_cast<std::uint16_t>(value));
    if (value <= 0xffffffff) return tagged(0xce, static_cast<std::uint32_t>(value));
    tagged(0xcf, value);
  }
  void integer(std::int64_t value) {
    if (value >= 0) return natural(static_cast<std::uint64_t>(value));
    if (value >= -32) return tag(static_cast<std::uint8_t>(value));
    if (value >= INT32_MIN) return tagged(0xd2, static_cast<std::uint32_t>(value));
    tagged(0xd3, static_cast<std::uint64_t>(value));
  }

  void string(std::string_view text) {
    text.size() < 32 ? tag(0xa0 | text.size()) : length(0xda, text.size());
    raw(text);
  }
  void binary(std::string_view bytes) {
    length(0xc5, bytes.size());
    raw(bytes);
  }
  void array(std::size_t count) { count < 16 ? tag(0x90 | count) : length(0xdc, count); }
  void map(std::size_t count) { count < 16 ? tag(0x80 | count) : length(0xde, count); }
  void address(molt_address address) {
    tag(0xd8);
    tagged(address_extension, address.node);
    const std::uint64_t id = big_endian(address.id);
    std::memcpy(extend(sizeof id), &id, sizeof id);
  }

 private:
  [[noreturn]] static void too_deep() {
    throw make_error(MOLT_TOO_LARGE, fmt::format("a value nests more than {} deep", max_depth));
  }

  [[gnu::always_inline]] char* extend(std::size_t count) {
    const std::size_t size = buffer_.size();
    buffer_.resize(size + count);
    return buffer_.data() + size;
  }
  [[gnu::always_inline]] void tag(std::size_t byte) { *extend(1) = static_cast<char>(byte); }

  template <class T>
  [[gnu::always_inline]] void tagged(int byte, T value) {
    char* at = extend(1 + sizeof value);
    value = big_endian(value);
    *at = static_cast<char>(byte);
    std::memcpy(at + 1, &value, sizeof value);
  }

  /// Each 16-bit length tag is followed by its 32-bit one.
  void length(int tag16, std::size_t count) {
    if (count <= 0xffff) return tagged(tag16, static_cast<std::uint16_t>(count));
    if (count > 0xffffffff) throw make_error(MOLT_TOO_LARGE, "a value is longer than 4 GiB");
    tagged(tag16 + 1, static_cast<std::uint32_t>(count));
  }

  fmt::basic_memory_buffer<char, 256> buffer_;
  int depth_ = 0;
};

}  // namespace molt::detail
