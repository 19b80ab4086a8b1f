// The macros that tell molt a type's name and fields. Each goes in its type's own namespace.
#pragma once

#include <boost/describe/class.hpp>
#include <boost/describe/enum.hpp>
#include <boost/describe/enumerators.hpp>
#include <boost/describe/members.hpp>
#include <boost/mp11/algorithm.hpp>
#include <cstdint>
#include <molt/detail/field_count.hpp>
#include <molt/detail/for_each.hpp>
#include <string_view>
#include <type_traits>
#include <utility>

namespace molt::detail {

template <class T>
concept Named = requires { molt_name(static_cast<T*>(nullptr)); };

template <class T>
concept Message = requires { molt_is_message(static_cast<T*>(nullptr)); };

template <Named T>
constexpr std::string_view name_of() {
  return molt_name(static_cast<T*>(nullptr));
}

/// molt_type, at compile time.
constexpr std::uint64_t hash_name(std::string_view name) {
  std::uint64_t hash = 14695981039346656037U;
  for (const char c : name) hash = (hash ^ static_cast<std::uint8_t>(c)) * 1099511628211U;
  return hash;
}

template <class M>
consteval std::uint64_t type_of() {
  static_assert(Message<M>, "molt: this type is not a message; declare it with MOLT_MESSAGE");
  if constexpr (Message<M>) return hash_name(name_of<M>());
  return 0;
}

template <class M>
struct ReplyTrait : std::type_identity<void> {};
template <class M>
  requires requires { typename M::Reply; }
struct ReplyTrait<M> : std::type_identity<typename M::Reply> {};
template <class M>
using ReplyOf = typename ReplyTrait<M>::type;

template <class T>
using Fields = boost::describe::describe_members<T, boost::describe::mod_public>;

template <class T>
consteval bool lists_every_field() {
  return !std::is_aggregate_v<T> || Listing<T, Fields<T>>::is_complete();
}

}  // namespace molt::detail

namespace molt {
/// What a call to the message M returns: its `Reply`, or void.
using detail::ReplyOf;
}  // namespace molt

#define MOLT_DETAIL_NAME(Type) \
  [[maybe_unused]] constexpr std::string_view molt_name(std::type_identity_t<Type>*) { return #Type; }

/// Lets a struct be a config, a state, a reply or a field. List every field, those of its bases too. There may be 256.
#define MOLT_STRUCT(Type, ...)                                                                              \
  BOOST_DESCRIBE_STRUCT(Type, (), (__VA_ARGS__))                                                            \
  MOLT_DETAIL_NAME(Type)                                                                                    \
  static_assert(std::is_aggregate_v<Type>, "molt: " #Type " must be a plain struct, without constructors"); \
  static_assert(::molt::detail::lists_every_field<Type>(),                                                  \
                "molt: a field of " #Type " is missing from its list, which needs those of its bases too");

/// Lets a struct be sent. List every field. A member `using Reply = T;` says what a call to it returns.
#define MOLT_MESSAGE(Type, ...)  \
  MOLT_STRUCT(Type, __VA_ARGS__) \
  [[maybe_unused]] constexpr void molt_is_message(std::type_identity_t<Type>*) {}

/// Lets an enum be a field. List every enumerator.
#define MOLT_ENUM(Type, ...)             \
  BOOST_DESCRIBE_ENUM(Type, __VA_ARGS__) \
  MOLT_DETAIL_NAME(Type)
