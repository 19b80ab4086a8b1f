#pragma once

#include <fmt/format.h>

#include <array>
#include <memory>
#include <molt/detail/flat.hpp>
#include <molt/error.hpp>

namespace molt::detail {

/// How deep maps and arrays may nest in a type, and in a Value. Each is counted by itself, so that a Value which one
/// message has carried fits any other message, and any state.
inline constexpr int max_depth = 128;
/// So this is how deep a whole payload can be.
inline constexpr int max_payload_depth = 2 * max_depth;
/// The MessagePack extension type of an address.
inline constexpr std::uint8_t address_extension = 1;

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

  Writer() noexcept {
  }  // NOLINT(modernize-use-equals-default, cppcoreguidelines-pro-type-member-init): zeroes no buffer
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  ~Writer() = default;

  [[nodiscard]] std::string_view bytes() const noexcept { return {begin_, static_cast<std::size_t>(at_ - begin_)}; }
  [[nodiscard]] molt_bytes abi() const noexcept { return to_abi(bytes()); }

  /// Where to write up to `count` bytes that nest `levels` deep. Their end then goes to advance().
  [[gnu::always_inline]] char* reserve(std::size_t count, int levels = 0) {
    if (levels > 0 && depth_ + levels > max_depth) too_deep();
    if (static_cast<std::size_t>(end_ - at_) < count) [[unlikely]]
      grow(count);
    return at_;
  }
  void advance(char* end) noexcept { at_ = end; }

  [[gnu::always_inline]] void raw(std::string_view bytes) {
    if (bytes.empty()) return;
    char* at = reserve(bytes.size());
    std::memcpy(at, bytes.data(), bytes.size());
    advance(at + bytes.size());
  }
  void nil() { tag(0xc0); }
  void boolean(bool value) { number(value); }
  void real(float value) { number(value); }
  void real(double value) { number(value); }
  void natural(std::uint64_t value) { number(value); }
  void integer(std::int64_t value) { number(value); }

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
    raw({reinterpret_cast<const char*>(&id), sizeof id});
  }

 private:
  [[noreturn]] static void too_deep() {
    throw make_error(MOLT_TOO_LARGE, fmt::format("a value nests more than {} deep", max_depth));
  }

  [[gnu::noinline]] void grow(std::size_t count) {
    const std::string_view written = bytes();
    // A long string is often followed by a few more fields, which should not have it copied again.
    const std::size_t capacity = (2 * written.size()) + count + small_.size();
    auto larger = std::make_unique_for_overwrite<char[]>(capacity);
    std::memcpy(larger.get(), written.data(), written.size());
    large_ = std::move(larger);
    begin_ = large_.get();
    at_ = begin_ + written.size();
    end_ = begin_ + capacity;
  }

  [[gnu::always_inline]] void tag(std::size_t byte) { advance(put_tag(reserve(1), byte)); }
  template <class Bits>
  [[gnu::always_inline]] void tagged(unsigned byte, Bits bits) {
    advance(put_tagged(reserve(longest_number), byte, bits));
  }
  template <Number T>
  [[gnu::always_inline]] void number(T value) {
    advance(put_number(reserve(longest_number), value));
  }

  /// Each 16-bit length tag is followed by its 32-bit one.
  void length(unsigned tag16, std::size_t count) {
    if (count <= 0xffff) return tagged(tag16, static_cast<std::uint16_t>(count));
    if (count > 0xffffffff) throw make_error(MOLT_TOO_LARGE, "a value is longer than 4 GiB");
    tagged(tag16 + 1, static_cast<std::uint32_t>(count));
  }

  int depth_ = 0;
  std::unique_ptr<char[]> large_;
  std::array<char, 1024> small_;
  char* begin_ = small_.data();
  char* at_ = begin_;
  char* end_ = begin_ + small_.size();
};

}  // namespace molt::detail
