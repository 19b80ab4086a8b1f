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

/// The lists of a module's schema that fill themselves.
enum class SchemaList : std::uint8_t { sends, client_requests, client_pushes };

template <SchemaList>
struct [[gnu::visibility("hidden")]] SchemaEntry {
  SchemaEntry(std::string_view message, std::string (*describer)()) noexcept
      : name(message), describe(describer), next(std::exchange(first, this)) {}

  static void describe_all(Schema& schema, std::string_view key) {
    schema.add(fmt::format(R"(,"{}":[)", key));
    for (const SchemaEntry* each = first; each != nullptr; each = each->next) {
      schema.separate();
      schema.add(fmt::format(R"({{"name":"{}",{}}})", each->name, each->describe()));
    }
    schema.add("]");
  }

  static inline constinit const SchemaEntry* first = nullptr;

  std::string_view name;
  std::string (*describe)();
  const SchemaEntry* next;
};

template <class M, bool ReadsReply>
[[gnu::visibility("hidden")]] inline const SchemaEntry<SchemaList::sends> sent{name_of<M>(),
                                                                               describe_message<M, ReadsReply>};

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
  SchemaEntry<SchemaList::sends>::describe_all(schema, "sends");
}

inline void describe_client_api(Schema& schema) {
  if (SchemaEntry<SchemaList::client_requests>::first != nullptr)
    SchemaEntry<SchemaList::client_requests>::describe_all(schema, "requests");
  if (SchemaEntry<SchemaList::client_pushes>::first != nullptr)
    SchemaEntry<SchemaList::client_pushes>::describe_all(schema, "pushes");
}

}  // namespace molt::detail
