// Warns of an on(X) that MOLT_MODULE does not list. To see whether a call of on() would compile, the compiler asks its
// argument to convert to each overload's parameter, and so names every X.
#pragma once

#include <molt/call.hpp>

namespace molt::detail {

template <class X>
[[deprecated("molt: the service has an on() for this message, but MOLT_MODULE does not list it")]]
consteval bool unlisted_message() {
  return true;
}

template <class X, class... Listed>
consteval bool warn_unless_listed() {
  if constexpr (Message<X> && !(std::same_as<X, Listed> || ...)) return unlisted_message<X>();
  return true;
}

template <class... Listed>
struct AnyMessage {
  template <class X, bool = warn_unless_listed<std::remove_cv_t<X>, Listed...>()>
  operator X&() const;  // NOLINT(google-explicit-constructor)
  template <class X, bool = warn_unless_listed<std::remove_cv_t<X>, Listed...>()>
  operator X&&() const;  // NOLINT(google-explicit-constructor)
};

struct AnyReply {
  template <class T>
  operator Reply<T>() const;  // NOLINT(google-explicit-constructor)
};

/// Braces keep templates out of the running.
template <class S, class M>
concept HasPlainHandler = requires(S& service, M message) { service.on({std::move(message)}); } ||
                          requires(S& service, M message) { service.on({message}); } ||
                          requires(S& service, M message) { service.on({std::move(message)}, AnyReply()); } ||
                          requires(S& service, M message) { service.on({message}, AnyReply()); };

/// A service with a template for a handler is left alone, since that may not compile for an AnyMessage.
template <class S, class... Listed>
consteval void warn_of_unlisted_handlers() {
  if constexpr ((HasPlainHandler<S, Listed> && ...)) {
    static_cast<void>(requires(S& service) { service.on(AnyMessage<Listed...>()); });
    static_cast<void>(requires(S& service) { service.on(AnyMessage<Listed...>(), AnyReply()); });
  }
}

}  // namespace molt::detail
