// Whether MOLT_STRUCT has been given every field. C++ cannot list a struct's members, but an aggregate takes as many
// initialisers as it has bases and members, and each initialiser learns the type of what it is for.
#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

namespace molt::detail {

/// Initialises a member of any type, so that an aggregate's members can be counted. Boost.PFR counts the same
/// way, but searches up to eight times the struct's size, which a state with a large array cannot afford.
template <std::size_t>
struct AnyMember {
  template <class T>
  operator T() const&&;  // NOLINT(google-explicit-constructor)
};

template <class T, std::size_t... I>
consteval bool takes_members(std::index_sequence<I...> /*count*/) {
  return requires { T{AnyMember<I>{}...}; };
}

template <class Class, class Pointer>
inline constexpr bool is_declared_in = false;
template <class Class, class Field>
inline constexpr bool is_declared_in<Class, Field Class::* const> = true;

/// The struct T, or a base of it, against the descriptors in T's list.
template <class T, class List>
struct Listing;

template <class T, template <class...> class List, class... F>
struct Listing<T, List<F...>> {
  template <class Base>
  static consteval bool is_incomplete() {
    return !Listing<Base, List<F...>>::is_complete();
  }

  /// Initialises only a base of T; with `Incomplete`, only one that has an unlisted field. The other conversion is
  /// deleted and not absent, or the compiler would go on to try the base's first member.
  template <bool Incomplete>
  struct OnlyBase {
    template <class B>
    static consteval bool wants() {
      if constexpr (std::is_base_of_v<B, T> && !std::is_same_v<B, T>) return !Incomplete || is_incomplete<B>();
      return false;
    }
    template <class B>
      requires(wants<B>())
    operator B() const&&;  // NOLINT(google-explicit-constructor)
    template <class B>
      requires(!wants<B>())
    operator B() const&& = delete;  // NOLINT(google-explicit-constructor)
  };

  template <bool Incomplete, std::size_t... I>
  static consteval bool has_base_after(std::index_sequence<I...> /*count*/) {
    return requires { T{AnyMember<I>{}..., OnlyBase<Incomplete>{}}; };
  }

  template <std::size_t Bases = 0>
  static consteval bool is_complete() {
    if constexpr (!std::is_aggregate_v<T>) {
      return could_fill(static_cast<T*>(nullptr), F::pointer...);
    } else if constexpr (has_base_after<false>(std::make_index_sequence<Bases>())) {
      return !has_base_after<true>(std::make_index_sequence<Bases>()) && is_complete<Bases + 1>();
    } else {
      constexpr std::size_t listed = (std::size_t{is_declared_in<T, decltype(F::pointer)>} + ... + 0);
      return !takes_members<T>(std::make_index_sequence<Bases + listed + 1>());
    }
  }

  /// Of a base with constructors only the size is known. Each listed field is allowed all the padding that it can have.
  template <class... Field, class... Class>
  static consteval bool could_fill(T* /*base*/, Field Class::*... /*fields*/) {
    constexpr std::size_t step = alignof(T);
    return std::is_empty_v<T> ||
           sizeof(T) <= ((std::is_base_of_v<Class, T> ? (sizeof(Field) + step - 1) / step * step : 0) + ... + 0);
  }
};

}  // namespace molt::detail
