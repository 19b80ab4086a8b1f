#include "net/proxy.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>

#include <array>
#include <charconv>
#include <vector>

namespace molt::host::net {
namespace {

constexpr std::string_view text_signature = "PROXY ";
constexpr std::string_view binary_signature("\r\n\r\n\0\r\nQUIT\n", 12);

ProxyHeader client_at(int family, const void* address, unsigned port) {
  // A balancer that listens on IPv6 writes an IPv4 client as ::ffff:1.2.3.4.
  constexpr std::string_view v4_mapped("\0\0\0\0\0\0\0\0\0\0\xff\xff", 12);
  const auto* bytes = static_cast<const char*>(address);
  if (family == AF_INET6 && std::string_view(bytes, 16).starts_with(v4_mapped))
    return client_at(AF_INET, bytes + v4_mapped.size(), port);
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(family, address, text.data(), text.size());
  return {0, family == AF_INET ? fmt::format("{}:{}", text.data(), port) : fmt::format("[{}]:{}", text.data(), port)};
}

/// "PROXY TCP4 source destination source-port destination-port\r\n"
std::optional<ProxyHeader> parse_text(std::string_view bytes) {
  constexpr std::size_t longest = 107;
  if (bytes.size() > longest) return std::nullopt;
  if (!bytes.ends_with("\r\n")) return ProxyHeader{bytes.ends_with('\r') ? 1U : 2U, {}};
  std::vector<std::string> words(1);
  for (const char c : bytes.substr(0, bytes.size() - 2)) c == ' ' ? words.push_back({}) : words.back().push_back(c);
  if (words[1] == "UNKNOWN") return ProxyHeader();
  if (words.size() != 6 || (words[1] != "TCP4" && words[1] != "TCP6")) return std::nullopt;
  // By the address itself, since balancers differ in which of the two words they give a mapped one.
  const int family = words[2].find(':') == std::string::npos ? AF_INET : AF_INET6;
  in6_addr address{};
  std::uint16_t port = 0;
  const char* end = words[4].data() + words[4].size();
  const auto [stop, error] = std::from_chars(words[4].data(), end, port);
  if (error != std::errc() || stop != end || inet_pton(family, words[2].c_str(), &address) != 1) return std::nullopt;
  return client_at(family, &address, port);
}

/// The signature, version and command, family and protocol, and a length; then both addresses and both ports.
std::optional<ProxyHeader> parse_binary(std::string_view bytes) {
  constexpr std::size_t fixed = 16;
  if (bytes.size() < fixed) return ProxyHeader{fixed - bytes.size(), {}};
  const auto byte = [&](std::size_t at) -> unsigned { return static_cast<std::uint8_t>(bytes[at]); };
  const auto number = [&](std::size_t at) { return (byte(at) << 8U) | byte(at + 1); };
  const bool proxied = byte(12) == 0x21;
  if (!proxied && byte(12) != 0x20) return std::nullopt;
  if (bytes.size() < fixed + number(14)) return ProxyHeader{fixed + number(14) - bytes.size(), {}};
  const unsigned family = byte(13) >> 4U;
  if (!proxied || (family != 1 && family != 2)) return ProxyHeader();
  const std::size_t width = family == 1 ? 4 : 16;
  if (number(14) < (2 * width) + 4) return std::nullopt;
  return client_at(family == 1 ? AF_INET : AF_INET6, &bytes[fixed], number(fixed + (2 * width)));
}

}  // namespace

std::optional<ProxyHeader> parse_proxy_header(std::string_view bytes) {
  if (bytes.starts_with(text_signature)) return parse_text(bytes);
  if (bytes.starts_with(binary_signature)) return parse_binary(bytes);
  if (text_signature.starts_with(bytes)) return ProxyHeader{text_signature.size() - bytes.size(), {}};
  if (binary_signature.starts_with(bytes)) return ProxyHeader{binary_signature.size() - bytes.size(), {}};
  return std::nullopt;
}

}  // namespace molt::host::net
