// The frames of the subprotocol molt.1, which docs/clients.md specifies. Each is one binary WebSocket message.
#pragma once

#include <array>
#include <molt/detail/writer.hpp>
#include <optional>

namespace molt::host::net::session_frames {

/// A frame's first byte.
enum class Kind : std::uint8_t { hello = 1, welcome, binary, text, ack, ping };

using Token = std::array<char, 32>;

/// A hello that has more than its first byte.
struct Resumption {
  Token token{};
  std::uint32_t attempt = 0;
  std::uint64_t received = 0;
};
inline constexpr std::size_t resumption_size = sizeof(Token) + 4 + 8;

template <class Number>
std::string bytes_of(Number number) {
  const auto bytes = std::bit_cast<std::array<char, sizeof number>>(detail::big_endian(number));
  return {bytes.begin(), bytes.end()};
}

/// Nothing unless the bytes are just as many as it has.
template <class Number>
std::optional<Number> number_in(std::string_view bytes) {
  Number number{};
  if (bytes.size() != sizeof number) return std::nullopt;
  std::memcpy(&number, bytes.data(), sizeof number);
  return detail::big_endian(number);
}

/// Of what follows the first byte.
inline std::optional<Resumption> read_resumption(std::string_view body) {
  if (body.size() != resumption_size) return std::nullopt;
  Resumption resumption{.attempt = number_in<std::uint32_t>(body.substr(sizeof(Token), 4)).value_or(0),
                        .received = number_in<std::uint64_t>(body.substr(sizeof(Token) + 4)).value_or(0)};
  body.copy(resumption.token.data(), sizeof(Token));
  return resumption;
}

inline std::string welcome_body(const Token& token, std::uint64_t received, std::uint32_t max_frame) {
  return std::string(token.begin(), token.end()) + bytes_of(received) + bytes_of(max_frame);
}

}  // namespace molt::host::net::session_frames
