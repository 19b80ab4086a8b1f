#pragma once

#include <molt/abi.h>

#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>

namespace molt {

/// A failure with a code that programs can test. A handler throws one to fail its call with that code.
class Error : public std::runtime_error {
 public:
  Error(std::string_view code, std::string_view text)
      : std::runtime_error(std::string(code).append(": ").append(text)), code_size_(code.size()) {}

  /// One of the node's codes, such as "timeout", or a handler's own.
  [[nodiscard]] std::string_view code() const noexcept { return std::string_view(what()).substr(0, code_size_); }
  /// The cause, for people.
  [[nodiscard]] std::string_view text() const noexcept {
    const std::string_view all = what();
    return all.size() < code_size_ + 2 ? std::string_view() : all.substr(code_size_ + 2);
  }

 private:
  std::size_t code_size_;
};

namespace detail {

/// An error that came from elsewhere. If it escapes a handler, the node's codes must not pass for the outcome of
/// the handler's own call: its caller would take an inner no_service to mean that this service is gone.
struct Received : Error {
  explicit Received(const Error& error) : Error(error) {}
};

inline Error make_error(molt_status status, std::string_view text) { return {molt_status_code(status), text}; }
inline molt_bytes to_abi(std::string_view text) noexcept { return {text.data(), text.size()}; }
inline std::string_view view(molt_bytes bytes) noexcept { return {bytes.data, bytes.size}; }
/// Appends what is written to `text`.
inline molt_sink sink_to(std::string& text) noexcept {
  return {&text, [](void* target, molt_bytes bytes) { static_cast<std::string*>(target)->append(view(bytes)); }};
}

template <class T>
using Storable = std::conditional_t<std::is_void_v<T>, std::monostate, T>;

}  // namespace detail

/// A value, or the error that took its place.
template <class T = void>
class Result {
 public:
  Result() = default;
  Result(detail::Storable<T> value) : outcome_(std::in_place_index<0>, std::move(value)) {}
  Result(Error error) : outcome_(std::in_place_index<1>, std::move(error)) {}

  explicit operator bool() const noexcept { return outcome_.index() == 0; }
  /// Only for a result that is false.
  [[nodiscard]] const Error& error() const { return std::get<1>(outcome_); }

  /// Each of these throws the error, if there is one.
  decltype(auto) value() const& {
    check();
    if constexpr (!std::is_void_v<T>) return *std::get_if<0>(&outcome_);
  }
  T value() && {
    check();
    if constexpr (!std::is_void_v<T>) return std::move(*std::get_if<0>(&outcome_));
  }
  decltype(auto) operator*() const { return value(); }
  auto operator->() const { return &value(); }

 private:
  void check() const {
    if (!*this) throw detail::Received(error());
  }

  std::variant<detail::Storable<T>, Error> outcome_;
};

}  // namespace molt
