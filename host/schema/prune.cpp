#include "schema/prune.hpp"

#include <molt/value.hpp>

#include "schema/changes.hpp"
#include "schema/open_structs.hpp"

namespace molt::host {
namespace {

/// Each function takes one value from the input, and gives its new encoding, or nothing if it has to be left out.
class Pruner {
  using Encoded = std::optional<std::string>;

 public:
  Pruner(std::string_view encoded, const IsDropped& is_dropped, Pruned& result)
      : in_(encoded), is_dropped_(is_dropped), result_(result) {}

  Encoded take(const Type& given_from, const Type& given_to, const std::string& field) {
    const Type& from = open_.resolve(given_from, &OpenStructs::Pair::from);
    const Type& to = open_.resolve(given_to, &OpenStructs::Pair::to);
    if (to.kind == "any") return copy();
    if (from.kind == "optional") {
      if (in_.type() != detail::Reader::Type::nil) return take(from.members[0], to, field);
      return to.kind == "optional" ? copy() : leave_out(field);
    }
    if (to.kind == "optional") return take(from, to.members[0], field);
    if (is_sequence(from) && is_sequence(to)) return take_items(from, to, field);
    if (from.kind != to.kind) return take_as_other(from, to, field);
    if (from.kind == "struct") return take_struct(from, to, field);
    if (from.kind == "tuple") return take_items(from, to, field);
    if (from.kind == "map") return take_map(from, to, field);
    if (from.kind == "variant" || from.kind == "enum") return take_choice(from, to, field);
    return copy();
  }

 private:
  /// The items of an array or a map, which can be counted only when they have all been seen.
  struct Items {
    void add(std::string_view item) {
      encoded += item;
      ++count;
    }
    [[nodiscard]] std::string after(void (detail::Writer::*header)(std::size_t)) const {
      detail::Writer out;
      (out.*header)(count);
      return std::string(out.bytes()) + encoded;
    }

    std::string encoded;
    std::size_t count = 0;
  };

  static bool is_sequence(const Type& type) { return type.kind == "list" || type.kind == "set"; }

  std::string copy() { return std::string(in_.skip()); }
  void cut(const std::string& field) { result_.cut[field] += std::hash<std::string>()(detail::canonical(in_.skip())); }
  Encoded leave_out(const std::string& field) {
    in_.skip();
    result_.misfits.insert(field);
    return std::nullopt;
  }

  Encoded take_struct(const Type& from, const Type& to, const std::string& given_field) {
    const detail::Reader::Nested nested(in_);
    // However deep a struct is within itself, its fields go by their first names.
    const OpenStructs::Pair* outer = open_.find(from, to);
    const std::string field = outer != nullptr ? outer->field : given_field;
    open_.push(from, to, field);
    Items entries;
    for (std::size_t left = in_.map(); left > 0; --left) {
      const std::string key = copy();
      const std::string_view label = detail::Reader(key).string();
      const Type* written = from.member(label);
      const Type* read = to.member(label);
      if ((written == nullptr || read == nullptr) && is_dropped_ && is_dropped_(field_in(field, label))) {
        cut(field_in(field, label));
      } else if (read == nullptr && !to.keeps_unknown) {
        cut(field_in(field, written != nullptr ? label : unknown_fields));
      } else if (const Encoded value =
                     written != nullptr && read != nullptr ? take(*written, *read, field_in(field, label)) : copy()) {
        entries.add(key + *value);
      }
    }
    open_.pop();
    return entries.after(&detail::Writer::map);
  }

  /// In a tuple or an array an item's place has a meaning, so one that does not fit takes the others with it.
  Encoded take_items(const Type& from, const Type& to, const std::string& field) {
    const bool is_tuple = from.kind == "tuple";
    const std::size_t room = is_tuple ? std::min(from.members.size(), to.members.size()) : to.size.value_or(SIZE_MAX);
    Items items;
    std::set<std::string> distinct;
    bool whole = true;
    for (std::size_t i = 0, count = in_.array(); i < count; ++i) {
      const std::string inner = is_tuple ? field_in(field, std::to_string(i)) : field;
      if (i >= room) {
        cut(inner);
      } else if (const Encoded item = take(from.members[is_tuple ? i : 0], to.members[is_tuple ? i : 0], inner)) {
        if (from.kind == "list" && to.kind == "set" && !distinct.insert(*item).second) result_.misfits.insert(field);
        items.add(*item);
      } else {
        whole = false;
      }
    }
    return whole || room == SIZE_MAX ? Encoded(items.after(&detail::Writer::array)) : std::nullopt;
  }

  Encoded take_map(const Type& from, const Type& to, const std::string& field) {
    const bool as_pairs = from.members[1].kind != "string";
    if (as_pairs != (to.members[1].kind != "string")) return leave_out(field);
    Items entries;
    for (std::size_t left = as_pairs ? in_.array() : in_.map(); left > 0; --left) {
      if (as_pairs && in_.array() != 2) detail::Reader::fail("expected a pair of key and value");
      const Encoded key = take(from.members[1], to.members[1], field);
      const Encoded value = take(from.members[0], to.members[0], field);
      if (key && value) entries.add((as_pairs ? "\x92" : "") + *key + *value);
    }
    return entries.after(as_pairs ? &detail::Writer::array : &detail::Writer::map);
  }

  Encoded take_choice(const Type& from, const Type& to, const std::string& field) {
    const char* start = in_.position();
    if (from.kind == "variant") in_.map();
    const std::string_view label = in_.string();
    const Type* written = from.member(label);
    const Type* read = to.member(label);
    if (written == nullptr || read == nullptr) {
      in_.rewind(start);
      return leave_out(field_in(field, label));
    }
    std::string head(start, in_.position());
    if (from.kind == "enum") return head;
    const Encoded value = take(*written, *read, field_in(field, label));
    return value ? Encoded(head + *value) : std::nullopt;
  }

  Encoded take_as_other(const Type& from, const Type& to, const std::string& field) {
    if (widens(from, to) || (from.kind == "bytes" && to.kind == "string")) return copy();
    if (from.kind == "null") {
      in_.skip();
      return std::nullopt;
    }
    if (from.kind == "any") {  // it may well fit, but only the reader can tell
      result_.misfits.insert(field);
      return copy();
    }
    return from.is_number() && to.is_number() ? take_number(to, field) : leave_out(field);
  }

  Encoded take_number(const Type& to, const std::string& field) {
    const long double number = peek_number();
    if (to.is_integer()) {
      const long double end = std::ldexp(1.0L, to.bits() - (to.kind[0] == 'i' ? 1 : 0));
      if (number != std::trunc(number) || number >= end || number < (to.kind[0] == 'i' ? -end : 0))
        return leave_out(field);
      in_.skip();
      return number < 0 ? detail::encode(static_cast<std::int64_t>(number))
                        : detail::encode(static_cast<std::uint64_t>(number));
    }
    if (std::isfinite(number) && to.bits() == 32 && std::abs(number) > std::numeric_limits<float>::max())
      return leave_out(field);
    const double rounded = to.bits() == 32 ? double{static_cast<float>(number)} : static_cast<double>(number);
    if (rounded != number && !std::isnan(number)) result_.misfits.insert(field);
    in_.skip();
    return detail::encode(rounded);
  }

  /// A long double holds every 64-bit integer exactly.
  [[nodiscard]] long double peek_number() const {
    detail::Reader ahead = in_;
    if (ahead.type() != detail::Reader::Type::integer) return ahead.real();
    if (*ahead.position() == '\xcf') return static_cast<long double>(ahead.integer<std::uint64_t>());
    return static_cast<long double>(ahead.integer<std::int64_t>());
  }

  detail::Reader in_;
  const IsDropped& is_dropped_;
  Pruned& result_;
  OpenStructs open_;
};

}  // namespace

Pruned prune(std::string_view encoded, const Type& from, const Type& to, const IsDropped& is_dropped) try {
  Pruned result;
  result.encoded = Pruner(encoded, is_dropped, result).take(from, to, "").value_or("\x80");
  return result;
} catch (const detail::Misfit& misfit) {
  throw detail::make_error(MOLT_BAD_MESSAGE, misfit.text());
}

}  // namespace molt::host
