// From what a person typed to a typed encoding, strictly.
#include <molt/value.hpp>

#include "schema/json.hpp"
#include "schema/words.hpp"

namespace molt::host {
namespace {

std::string path_text(const std::vector<std::string>& path) {
  std::string text;
  for (const std::string& step : path) {
    const bool is_index = !step.empty() && step.find_first_not_of("0123456789") == std::string::npos;
    text += is_index ? "[" + step + "]" : (text.empty() ? "" : ".") + step;
  }
  return text;
}

class Encoder {
 public:
  explicit Encoder(Source source) : source_(source) {}

  void write(const Json& json, const Type& type) {
    const std::string& kind = type.kind;
    if (json.is_structured() && kind != "any" && path_.size() >= detail::max_depth) too_deep();
    if (kind == "struct") return write_struct(json, type);
    if (kind == "ref")
      return write(json, **std::find_if(open_.rbegin(), open_.rend(),
                                        [&](const Type* outer) { return outer->name == type.name; }));
    if (kind == "any") return write_any(json, 0);
    if (kind == "optional") return json.is_null() ? out.nil() : write(json, type.members[0]);
    if (kind == "list" || kind == "set") return write_list(json, type.members[0], type.size);
    if (kind == "tuple") return write_tuple(json, type);
    if (kind == "map") return write_map(json, type);
    if (kind == "variant") return write_variant(json, type);
    if (kind == "enum") return out.string(choose(need(json, json.is_string(), type.text()), type, true).label);
    if (kind == "duration") return write_duration(json);
    if (kind == "steady_time" || kind == "wall_time") return write_integer(json, {.kind = "i64"});
    if (kind == "timer" || kind == "connection") return write_integer(json, {.kind = "u64"});
    if (type.is_integer()) return write_integer(json, type);
    if (type.is_float()) return write_float(json, type);
    if (kind == "bool") return write_bool(json);
    if (kind == "string") return out.string(need(json, json.is_string(), "a string").get_ref<const std::string&>());
    if (kind == "bytes") return write_bytes(json);
    if (kind == "address") return write_address(json);
    need(json, json.is_null(), "null");
    out.nil();
  }

  detail::Writer out;

 private:
  [[noreturn]] void reject(const std::string& cause) const { throw BadInput(path_, cause); }

  [[noreturn]] void too_deep() const { reject(fmt::format("nests more than {} deep", detail::max_depth)); }

  const Json& need(const Json& json, bool fits, std::string_view wanted) const {
    if (fits) return json;
    const char* container = source_ == Source::file ? "a table" : "an object";
    reject(
        fmt::format("expected {}, found {:.64}", wanted,
                    json.is_structured() ? (json.is_array() ? "an array" : container) : without_url(dump_json(json))));
  }

  /// What a string in a file spells, as it might after "${PORT}".
  [[nodiscard]] Json spelled(const Json& json) const {
    if (source_ != Source::file || !json.is_string() || json.get_ref<const std::string&>().size() > 64)
      return json.is_structured() ? Json(json.type()) : json;
    const Json inner = Json::parse(lower_case(json.get<std::string>()), nullptr, false);
    return inner.is_number() || inner.is_boolean() ? inner : json;
  }

  void write_at(const std::string& step, const Json& json, const Type& type) {
    path_.push_back(step);
    write(json, type);
    path_.pop_back();
  }

  const Type& choose(const std::string& word, const Type& type, bool any_case) const {
    if (const Type* exact = type.member(word)) return *exact;
    const auto alike = [&](const Type& member) { return lower_case(member.label) == lower_case(word); };
    if (any_case && std::ranges::count_if(type.members, alike) == 1) return *std::ranges::find_if(type.members, alike);
    const char* noun = type.kind != "struct" ? "choice" : (source_ == Source::file ? "key" : "field");
    reject(fmt::format("unknown {} '{:.64}'{}", noun, without_url(word), suggestion(word, type.labels())));
  }

  void write_struct(const Json& json, const Type& type) {
    open_.push_back(&type);
    out.map(need(json, json.is_object(), source_ == Source::file ? "a table" : "an object").size());
    for (const auto& [key, value] : json.items()) {
      path_.push_back(key);
      out.string(key);
      write(value, choose(key, type, false));
      path_.pop_back();
    }
    open_.pop_back();
  }

  void write_variant(const Json& json, const Type& type) {
    const auto only = need(json, json.is_object() && json.size() == 1, "one alternative by name").begin();
    out.map(1);
    out.string(only.key());
    write_at(only.key(), *only, choose(only.key(), type, false));
  }

  void write_list(const Json& json, const Type& item, std::optional<std::size_t> most) {
    out.array(need(json, json.is_array(), "an array").size());
    if (most && json.size() > *most) reject(fmt::format("{} items do not fit an array of {}", json.size(), *most));
    for (std::size_t i = 0; i < json.size(); ++i) write_at(std::to_string(i), json[i], item);
  }

  void write_tuple(const Json& json, const Type& type) {
    out.array(need(json, json.is_array(), "an array").size());
    if (json.size() != type.members.size())
      reject(fmt::format("expected {} items, found {}", type.members.size(), json.size()));
    for (std::size_t i = 0; i < json.size(); ++i) write_at(std::to_string(i), json[i], type.members[i]);
  }

  void write_map(const Json& json, const Type& type) {
    const Type& key_type = type.members[1];
    const bool as_pairs = key_type.kind != "string";
    need(json, json.is_object() || (as_pairs && json.is_array()), as_pairs ? "an array of pairs" : "keys and values");
    if (as_pairs) {
      out.array(json.size());
    } else {
      out.map(json.size());
    }
    for (const auto& [key, value] : json.items()) {
      if (as_pairs) out.array(2);
      if (json.is_array()) {
        write_at(key, need(value, value.is_array() && value.size() == 2, "a pair of key and value")[0], key_type);
      } else {
        const Source given = std::exchange(source_, Source::file);  // an object's keys are always strings
        write_at(key, key, key_type);
        source_ = given;
      }
      write_at(key, json.is_array() ? value[1] : value, type.members[0]);
    }
  }

  void write_any(const Json& json, int depth) {
    if (json.is_structured()) {
      if (depth == detail::max_depth) too_deep();
      if (json.is_array()) {
        out.array(json.size());
      } else {
        out.map(json.size());
      }
      for (const auto& [key, member] : json.items()) {
        if (json.is_object()) out.string(key);
        write_any(member, depth + 1);
      }
      return;
    }
    std::string bytes;
    Json::to_msgpack(json, bytes);
    out.raw(bytes);
  }

  void write_integer(const Json& given, const Type& type) {
    Json json = spelled(given);
    if (const auto size = json.is_string() ? parse_size(json.get<std::string>()) : std::nullopt) json = *size;
    need(given, json.is_number_integer(), "an integer");
    const bool is_signed = type.kind[0] == 'i';
    const std::uint64_t most = UINT64_MAX >> static_cast<unsigned>(64 - type.bits() + (is_signed ? 1 : 0));
    const bool negative = !json.is_number_unsigned() && json.get<std::int64_t>() < 0;
    const auto value = json.get<std::uint64_t>();
    if (negative ? !is_signed || ~value > most : value > most) {
      reject(fmt::format("{} is out of range: {} to {}", json.dump(), is_signed ? static_cast<std::int64_t>(~most) : 0,
                         most));
    }
    if (negative) {
      out.integer(json.get<std::int64_t>());
    } else {
      out.natural(value);
    }
  }

  void write_float(const Json& given, const Type& type) {
    const Json json = spelled(given);
    need(given, json.is_number(), "a number");
    const auto value = json.get<double>();
    // After rounding, as the reader does: the largest float's shortest spelling is a little more than it.
    if (type.bits() == 32 && std::isfinite(value) && !std::isfinite(static_cast<float>(value)))
      reject(json.dump() + " is out of range");
    out.real(value);
  }

  void write_bool(const Json& given) {
    const Json json = spelled(given);
    need(given, json.is_boolean(), "true or false");
    out.boolean(json.get<bool>());
  }

  void write_duration(const Json& json) {
    if (json.is_number_integer() && (source_ == Source::command || json == 0))
      return write_integer(json, {.kind = "i64"});
    const auto duration = json.is_string() ? parse_duration(json.get<std::string>()) : std::nullopt;
    need(json, duration.has_value(), R"(a duration with its unit, such as "250ms" or "5s")");
    out.integer(duration.value_or(0));
  }

  void write_bytes(const Json& json) {
    if (json.is_string()) return out.binary(json.get_ref<const std::string&>());
    const auto is_byte = [](const Json& item) { return item.is_number_integer() && item >= 0 && item <= 255; };
    need(json, json.is_array() && std::all_of(json.begin(), json.end(), is_byte), "a string, or an array of bytes");
    const auto bytes = json.get<std::vector<std::uint8_t>>();
    out.binary(std::string(bytes.begin(), bytes.end()));
  }

  void write_address(const Json& json) {
    const std::optional<Address> address = json.is_string() ? Address::parse(json.get<std::string>()) : std::nullopt;
    need(json, address || json.is_null(), "an address");
    out.address(address.value_or(Address()).raw());
  }

  Source source_;
  std::vector<std::string> path_;
  std::vector<const Type*> open_;
};

}  // namespace

BadInput::BadInput(std::vector<std::string> where, const std::string& why)
    : Error(molt_status_code(MOLT_BAD_MESSAGE),
            where.empty() ? why : fmt::format("{:.300}: {}", path_text(where), why)),
      path(std::move(where)),
      cause(why) {}

std::string encode_json(const Json& json, const Type& type, Source source) {
  Encoder encoder(source);
  encoder.write(json, type);
  return std::string(encoder.out.bytes());
}

}  // namespace molt::host
