// Codecs for the standard containers. They match by shape, so that a module pays for no header it does not use.
#pragma once

#include <molt/detail/codec.hpp>
#include <tuple>

namespace molt::detail {

template <class T>
void describe_wrapper(Schema& schema, std::string_view kind, std::string_view more = {}) {
  schema.add("{");
  schema.quote(kind);
  schema.add(":");
  Codec<T>::describe(schema);
  schema.add(more);
  schema.add("}");
}

template <class T>
[[gnu::always_inline]] inline void read_item(Reader& in, T& item, std::size_t index) {
  try {
    read(in, item);
  } catch (Misfit& misfit) {
    misfit.path.insert(0, fmt::format("[{}]", index));
    throw;
  }
}

template <class T>
void read_member(Reader& in, T& member, std::string_view key) {
  try {
    read(in, member);
  } catch (Misfit& misfit) {
    misfit.path.insert(0, fmt::format(".{:.64}", key));
    throw;
  }
}

template <class C>
void write_items(Writer& out, const C& items) {
  using Item = typename C::value_type;
  const Writer::Nested nested(out);
  out.array(items.size());
  if constexpr (Flat<Item>) {
    // Room for a few at a time, since most take far less than the longest.
    constexpr std::size_t run = 1 + (512 / Codec<Item>::longest);
    for (auto item = items.begin(), end = items.end(); item != end;) {
      char* at = out.reserve(run * Codec<Item>::longest, Codec<Item>::levels);
      for (std::size_t i = 0; i < run && item != end; ++i, ++item) at = Codec<Item>::put(at, *item);
      out.advance(at);
    }
  } else {
    for (const auto& item : items) write<Item>(out, item);
  }
}

template <class T>
struct Codec<std::optional<T>> {
  static void write(Writer& out, const std::optional<T>& value) { value ? detail::write(out, *value) : out.nil(); }
  static void read(Reader& in, std::optional<T>& value) {
    in.nil() ? value.reset() : detail::read(in, value.emplace(T{}));
  }
  static void describe(Schema& schema) { describe_wrapper<T>(schema, "optional"); }
};

template <class T, std::size_t N>
struct Codec<std::array<T, N>> {
  static void write(Writer& out, const std::array<T, N>& items) { write_items(out, items); }
  static void read(Reader& in, std::array<T, N>& items) {
    const Reader::Nested nested(in);
    const std::size_t count = in.array();
    if (count > N) Reader::fail(fmt::format("{} items do not fit an array of {}", count, N));
    for (std::size_t i = 0; i < count; ++i) read_item(in, items[i], i);
  }
  static void describe(Schema& schema) { describe_wrapper<T>(schema, "list", fmt::format(R"(,"size":{})", N)); }
};

/// An array of the items in order. Like a struct's missing fields, missing items keep their defaults.
template <class Tuple, class... T>
struct TupleCodec {
  static constexpr std::string_view name = "tuple";

  static void write(Writer& out, const Tuple& items) {
    const Writer::Nested nested(out);
    out.array(sizeof...(T));
    std::apply([&](const T&... item) { (detail::write(out, item), ...); }, items);
  }
  static void read(Reader& in, Tuple& items) {
    const Reader::Nested nested(in);
    const std::size_t count = in.array();
    if (count > sizeof...(T)) Reader::fail(fmt::format("{} items do not fit a tuple of {}", count, sizeof...(T)));
    [[maybe_unused]] std::size_t index = 0;
    std::apply([&](T&... item) { static_cast<void>(((index < count && (read_item(in, item, index++), true)) && ...)); },
               items);
  }
  static void describe(Schema& schema) {
    schema.add(R"({"tuple":[)");
    ((schema.separate(), Codec<T>::describe(schema)), ...);
    schema.add("]}");
  }
};

template <class A, class B>
struct Codec<std::pair<A, B>> : TupleCodec<std::pair<A, B>, A, B> {};
template <class... T>
struct Codec<std::tuple<T...>> : TupleCodec<std::tuple<T...>, T...> {};

template <class C>
concept KnownByShape = !Named<C> && !HasOwnCodec<C>;

template <class C>
concept Sequence = KnownByShape<C> && !requires { typename C::traits_type; } && requires(C items) { items.pop_back(); };

template <class C>
concept UniqueKeys = KnownByShape<C> && requires { typename C::insert_return_type; };

template <class C>
concept Map = UniqueKeys<C> && requires { typename C::mapped_type; };

template <Sequence C>
struct Codec<C> {
  using Item = typename C::value_type;
  static constexpr std::string_view name = "list";
  static void write(Writer& out, const C& items) { write_items(out, items); }
  static void read(Reader& in, C& items) {
    const Reader::Nested nested(in);
    const std::size_t count = in.array();
    items.clear();
    // The count is only a claim until the items have been read.
    [[maybe_unused]] const std::size_t trusted = std::min(count, 65536 / sizeof(Item));
    if constexpr (Flat<Item> && requires {
                    items.data();
                    items.resize(count);
                  }) {
      for (std::size_t i = 0; i < count;) {
        items.resize(std::min(count, (2 * i) + trusted + 1));
        i += in.scan_run<Codec<Item>>(items.data() + i, items.size() - i);
        for (; i < items.size(); ++i) read_item(in, items[i], i);
      }
    } else {
      if constexpr (requires { items.reserve(count); }) items.reserve(trusted);
      for (std::size_t i = 0; i < count; ++i) {
        // In its place: a copy would stall on the narrow stores that have just filled it.
        if constexpr (requires {
                        { items.emplace_back() } -> std::same_as<Item&>;
                      }) {
          read_item(in, items.emplace_back(), i);
        } else {
          Item item{};
          read_item(in, item, i);
          items.push_back(std::move(item));
        }
      }
    }
  }
  static void describe(Schema& schema) { describe_wrapper<Item>(schema, name); }
};

template <UniqueKeys C>
struct Codec<C> {
  static constexpr std::string_view name = "set";
  static void write(Writer& out, const C& items) { write_items(out, items); }
  static void read(Reader& in, C& items) {
    const Reader::Nested nested(in);
    items.clear();
    for (std::size_t i = 0, count = in.array(); i < count; ++i) {
      typename C::value_type item{};
      read_item(in, item, i);
      items.insert(items.end(), std::move(item));
    }
  }
  static void describe(Schema& schema) { describe_wrapper<typename C::value_type>(schema, name); }
};

/// A map with string keys is a MessagePack map. Any other is an array of pairs, since JSON has no such keys.
template <Map C>
struct Codec<C> {
  using K = typename C::key_type;
  using V = typename C::mapped_type;
  static constexpr std::string_view name = "map";
  static constexpr bool as_pairs = !std::same_as<K, std::string>;

  static void write(Writer& out, const C& items) {
    const Writer::Nested nested(out);
    as_pairs ? out.array(items.size()) : out.map(items.size());
    std::optional<Writer::Nested> in_pair;
    if (as_pairs && !items.empty()) in_pair.emplace(out);
    for (const auto& [key, value] : items) {
      if (as_pairs) out.array(2);
      detail::write(out, key);
      detail::write(out, value);
    }
  }
  static void read(Reader& in, C& items) {
    const Reader::Nested nested(in);
    items.clear();
    for (std::size_t i = 0, count = as_pairs ? in.array() : in.map(); i < count; ++i) {
      if (as_pairs && in.array() != 2) Reader::fail("expected a pair of key and value");
      K key{};
      read_item(in, key, i);
      auto& [kept_key, value] = *items.try_emplace(items.end(), std::move(key));
      if constexpr (as_pairs) {
        read_item(in, value, i);
      } else {
        read_member(in, value, kept_key);
      }
    }
  }
  static void describe(Schema& schema) {
    Schema key{.text = R"(,"key":)", .open = schema.open};
    Codec<K>::describe(key);
    describe_wrapper<V>(schema, name, key.text);
  }
};

/// A map of one entry, from the alternative's name to its value.
template <class... T>
struct Codec<std::variant<T...>> {
  static constexpr bool names_differ() {
    std::array<std::string_view, sizeof...(T)> names{Codec<T>::name...};
    std::sort(names.begin(), names.end());
    return std::adjacent_find(names.begin(), names.end()) == names.end();
  }

  static void write(Writer& out, const std::variant<T...>& value) {
    static_assert(names_differ(), "molt: a variant's alternatives need different names; wrap them in structs");
    const Writer::Nested nested(out);
    out.map(1);
    std::visit(
        [&]<class Held>(const Held& held) {
          out.string(Codec<Held>::name);
          detail::write(out, held);
        },
        value);
  }
  static void read(Reader& in, std::variant<T...>& value) {
    const Reader::Nested nested(in);
    if (in.map() != 1) Reader::fail("expected a map that names one alternative");
    const std::string_view given = in.string();
    if (!((given == Codec<T>::name && (detail::read(in, value.template emplace<T>()), true)) || ...)) {
      Reader::fail(fmt::format("'{:.64}' is not one of the alternatives", given));
    }
  }
  static void describe(Schema& schema) {
    schema.add(R"({"variant":{)");
    ((schema.separate(), schema.quote(Codec<T>::name), schema.add(":"), Codec<T>::describe(schema)), ...);
    schema.add("}}");
  }
};

}  // namespace molt::detail
