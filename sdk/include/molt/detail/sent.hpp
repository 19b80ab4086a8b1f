// The messages that a module sends. Each place that sends one instantiates an entry, which lists itself when the module
// is loaded. So there is no list to maintain, and sending costs nothing more.
#pragma once

#include <molt/value.hpp>

namespace molt::detail {

/// The namespaces and classes around a type's name, as the compiler spells them.
template <class T>
std::string_view scope_of() {
  std::string_view name = __PRETTY_FUNCTION__;  // "... [T = a::B]", or "... [with T = a::B; ...]"
  name.remove_prefix(name.find("T = ") + 4);
  name = name.substr(0, name.find_first_of(";]<"));
  const std::size_t end = name.rfind("::");
  return name.substr(0, end != std::string_view::npos ? end : 0);
}

/// The members that a handled message and a sent one both have in the schema.
template <class M, bool WithReply>
std::string describe_message() {
  std::string text = fmt::format(R"("scope":"{}","type":{})", scope_of<M>(), schema_of<M>());
  if constexpr (WithReply) text += R"(,"reply":)" + schema_of<Storable<ReplyOf<M>>>();
  return text;
}

struct [[gnu::visibility("hidden")]] Sent {
  Sent(std::string_view message, std::string (*describer)()) noexcept
      : name(message), describe(describer), next(std::exchange(first, this)) {}

  static inline constinit const Sent* first = nullptr;

  std::string_view name;
  std::string (*describe)();
  const Sent* next;
};

template <class M, bool ReadsReply>
[[gnu::visibility("hidden")]] inline const Sent sent{name_of<M>(), describe_message<M, ReadsReply>};

/// type_of(), for a place that sends an M.
template <class M, bool ReadsReply>
[[gnu::always_inline]] inline std::uint64_t type_to_send() {
  if constexpr (Message<M>) static_cast<void>(&sent<M, ReadsReply>);
  return type_of<M>();
}

[[gnu::visibility("hidden")]] inline constinit bool uses_posts = false;

/// A place that makes or cancels a post instantiates this.
template <class Instantiator>
[[gnu::visibility("hidden")]] inline const bool notes_posts = (uses_posts = true);

inline void describe_sent(Schema& schema) {
  if (uses_posts) schema.add(R"(,"posts":true)");
  schema.add(R"(,"sends":[)");
  for (const Sent* each = Sent::first; each != nullptr; each = each->next) {
    schema.separate();
    schema.add(fmt::format(R"({{"name":"{}",{}}})", each->name, each->describe()));
  }
  schema.add("]");
}

}  // namespace molt::detail
