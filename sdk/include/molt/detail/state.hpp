// Saving and restoring a service's state, through its migrations when the versions differ.
#pragma once

#include <molt/service.hpp>

namespace molt {

/// `using Earlier = molt::Versions<StateV1>;` in a service lists the older states that it has `migrate` hooks for.
template <class... State>
struct Versions {};

namespace detail {

template <class S>
concept HasConfig = requires(S& service) { service.config; };
template <class S>
concept HasState = requires(S& service) { service.state; };
template <class S>
concept HasTransient = requires(S& service) { service.transient; };

template <class State>
consteval std::uint32_t version_of() {
  if constexpr (requires { State::state_version; }) return State::state_version;
  return 1;
}

template <class S>
struct EarlierTrait : std::type_identity<Versions<>> {};
template <class S>
  requires requires { typename S::Earlier; }
struct EarlierTrait<S> : std::type_identity<typename S::Earlier> {};

template <class S, class From, class To>
concept Migrates = requires(From& from, To& to) { S::migrate(from, to); };

template <class S, std::size_t... I>
consteval bool takes_own_members(std::index_sequence<I...> /*count*/) {
  return requires { S{{}, AnyMember<I>{}...}; };
}

/// Whether `config`, `state` and `transient` are all the data that S has. Anything else would be silently reset
/// by a move.
template <class S>
consteval bool carries_everything() {
  std::size_t size = sizeof(Service);
  if constexpr (HasConfig<S>) size += sizeof(S::config);
  if constexpr (HasState<S>) size += sizeof(S::state);
  if constexpr (HasTransient<S>) size += sizeof(S::transient);
  if (size == sizeof(S)) return true;
  // The rest is padding or a member that is small enough to hide in it. Only an aggregate can be asked which.
  constexpr std::size_t known = std::size_t{HasConfig<S>} + std::size_t{HasState<S>} + std::size_t{HasTransient<S>};
  return std::is_aggregate_v<S> && sizeof(S) - size < known * alignof(S) &&
         takes_own_members<S>(std::make_index_sequence<known>()) &&
         !takes_own_members<S>(std::make_index_sequence<known + 1>());
}

template <class S, class Earlier = typename EarlierTrait<S>::type>
struct StateOf;

template <class S, class... Old>
struct StateOf<S, Versions<Old...>> {
  using State = decltype(S::state);
  static constexpr std::uint32_t version = version_of<State>();

  static_assert(Named<State>, "molt: `state` must be a struct declared with MOLT_STRUCT");
  static_assert(((version_of<Old>() < version) && ...),
                "molt: give `state` a `static constexpr int state_version` above those in Earlier");
  static_assert((Migrates<S, Old, State> && ...),
                "molt: each state in Earlier needs `static void migrate(Old& from, State& to)`");

  static void save(S& service, std::uint32_t wanted, Writer& out) {
    out.writes_state = true;
    if (wanted == version) return write(out, service.state);
    if (!((wanted == version_of<Old>() && save_as<Old>(service, out)) || ...)) no_migration(version, wanted);
  }

  static void restore(S& service, std::uint32_t given, std::string_view bytes) {
    if (given == version) return decode_into(reader_of(service, bytes), service.state);
    if (!((given == version_of<Old>() && (convert<Old>(service, bytes, service.state), true)) || ...))
      no_migration(given, version);
  }

  static void describe(Schema& schema) {
    schema.add(fmt::format(R"(,"state_version":{},"state":{},"earlier":[)", version, schema_of<State>()));
    ((schema.separate(), schema.add(fmt::format(R"({{"state_version":{},"state":{},"saves":{}}})", version_of<Old>(),
                                                schema_of<Old>(), Migrates<S, State, Old>))),
     ...);
    schema.add("]");
  }

 private:
  [[noreturn]] static void no_migration(std::uint32_t from, std::uint32_t to) {
    throw std::runtime_error(fmt::format("there is no migration from state version {} to {}", from, to));
  }

  static Reader reader_of(S& service, std::string_view bytes) {
    Reader in(bytes);
    in.owner = &runtime_of(service);
    return in;
  }

  /// The hook starts from a draft that already has every field whose name and type carry over.
  template <class From, class To>
  static void convert(S& service, std::string_view bytes, To& to) {
    const auto from = std::make_unique<From>();
    std::vector<const char*> unknown_entries;
    Reader in = reader_of(service, bytes);
    in.unknown_entries = &unknown_entries;
    decode_into(Reader(in), *from);
    in.skips_misfits = true;
    decode_into(Reader(in), to);
    S::migrate(*from, to);
  }

  /// Migrates a copy, since the service goes on with its state if the move fails.
  template <class To>
  static bool save_as(S& service, Writer& out) {
    if constexpr (Migrates<S, State, To>) {
      Writer current;
      save(service, version, current);
      const auto to = std::make_unique<To>();
      convert<State>(service, current.bytes(), *to);
      write(out, *to);
    }
    return Migrates<S, State, To>;
  }
};

}  // namespace detail
}  // namespace molt
