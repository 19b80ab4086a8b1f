#pragma once

#include <fmt/format.h>
#include <molt/abi.h>

#include <charconv>
#include <compare>
#include <molt/error.hpp>

namespace molt {

/// Where one service lives. Never reused, and valid on every node of a cluster. The default one is nobody.
class Address {
 public:
  constexpr Address() = default;
  constexpr explicit Address(molt_address raw) : node_(raw.node), id_(raw.id) {}

  /// Reads what text() wrote.
  static std::optional<Address> parse(std::string_view text) {
    const std::size_t dot = text.find('.');
    if (!text.starts_with(':') || dot == std::string_view::npos) return std::nullopt;
    const auto hex = [](std::string_view digits, std::uint64_t& out) {
      const auto [end, error] = std::from_chars(digits.begin(), digits.end(), out, 16);
      return error == std::errc() && end == digits.end();
    };
    molt_address raw{};
    if (!hex(text.substr(1, dot - 1), raw.node) || !hex(text.substr(dot + 1), raw.id)) return std::nullopt;
    return Address(raw);
  }

  [[nodiscard]] std::string text() const { return fmt::format(":{:x}.{:x}", node_, id_); }
  [[nodiscard]] constexpr molt_address raw() const noexcept { return {node_, id_}; }
  constexpr explicit operator bool() const noexcept { return node_ != 0; }
  friend constexpr auto operator<=>(const Address&, const Address&) = default;

 private:
  std::uint64_t node_ = 0;
  std::uint64_t id_ = 0;
};

/// An address or a name, as a parameter. Like a string_view, it does not own the name.
class Target {
 public:
  Target(Address address) noexcept : raw_{address.raw(), {}} {}
  Target(std::string_view name) noexcept : raw_{{}, detail::to_abi(name)} {}
  Target(const std::string& name) noexcept : Target(std::string_view(name)) {}
  Target(const char* name) noexcept : Target(std::string_view(name)) {}

  [[nodiscard]] const molt_target* raw() const noexcept { return &raw_; }
  [[nodiscard]] std::string text() const {
    return raw_.name.size != 0 ? std::string(detail::view(raw_.name)) : Address(raw_.address).text();
  }

 private:
  molt_target raw_;
};

}  // namespace molt

template <>
struct std::hash<molt::Address> {
  std::size_t operator()(const molt::Address& address) const noexcept { return address.raw().node ^ address.raw().id; }
};

template <>
struct fmt::formatter<molt::Address> : fmt::formatter<fmt::string_view> {
  template <class Context>
  auto format(const molt::Address& address, Context& context) const {
    return fmt::formatter<fmt::string_view>::format(address.text(), context);
  }
};
