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

/// Initialises only the types that `Wanted` has. The other conversion is deleted and not absent, or the compiler would
/// go on to try the type's first member.
template <class Wanted>
struct Only {
  template <class T>
    requires(Wanted::template has<T>())
  operator T() const&&;  // NOLINT(google-explicit-constructor)
  template <class T>
    requires(!Wanted::template has<T>())
  operator T() const&& = delete;  // NOLINT(google-explicit-constructor)
};

template <class Base>
struct HeirOf {
  template <class T>
  static consteval bool has() {
    return std::is_base_of_v<Base, T>;
  }
};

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

  template <class Wanted, std::size_t... I>
  static consteval bool has_after(std::index_sequence<I...> /*count*/) {
    return requires { T{AnyMember<I>{}..., Only<Wanted>{}}; };
  }

  template <class B, std::size_t... Place>
  static consteval bool is_inherited_through(std::index_sequence<Place...> /*places*/) {
    return (has_after<HeirOf<B>>(std::make_index_sequence<Place>()) || ...);
  }

  /// With `Incomplete`, only one that has an unlisted field. What T has inherited already is its first member.
  template <std::size_t Place, bool Incomplete>
  struct BaseAt {
    template <class B>
    static consteval bool has() {
      if constexpr (std::is_base_of_v<B, T> && !std::is_same_v<B, T>)
        return !is_inherited_through<B>(std::make_index_sequence<Place>()) && (!Incomplete || is_incomplete<B>());
      return false;
    }
  };

  template <std::size_t Bases = 0>
  static consteval bool is_complete() {
    if constexpr (!std::is_aggregate_v<T>) {
      return could_fill(static_cast<T*>(nullptr), F::pointer...);
    } else if constexpr (has_after<BaseAt<Bases, false>>(std::make_index_sequence<Bases>())) {
      return !has_after<BaseAt<Bases, true>>(std::make_index_sequence<Bases>()) && is_complete<Bases + 1>();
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
