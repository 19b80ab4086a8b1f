#include "schema/json.hpp"

#include <molt/detail/printable.hpp>
#include <molt/value.hpp>
#include <set>

#include "schema/words.hpp"

namespace molt::host {
namespace {

/// Builds a document as the library's own parser does, but within limits and in linear time.
class JsonBuilder final : public nlohmann::json_sax<Json> {
 public:
  explicit JsonBuilder(std::size_t deepest) : deepest_(deepest) {}

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(std::int64_t value) override { return add(value); }
  bool number_unsigned(std::uint64_t value) override { return add(value); }
  bool number_float(double value, const std::string& /*text*/) override { return add(value); }
  bool string(std::string& value) override { return add(std::move(value)); }
  bool binary(Json::binary_t& /*value*/) override { return false; }
  bool start_object(std::size_t /*count*/) override { return begin(Json::object()); }
  bool start_array(std::size_t /*count*/) override { return begin(Json::array()); }
  bool end_object() override { return end_array(); }
  bool end_array() override {
    Json done = std::move(open_.back().value);
    open_.pop_back();
    return add(std::move(done));
  }
  bool key(std::string& name) override {
    if (!open_.back().keys.insert(name).second) reject(fmt::format("the JSON has the key '{:.64}' twice", name));
    open_.back().key = std::move(name);
    return true;
  }
  bool parse_error(std::size_t /*at*/, const std::string& /*token*/, const Json::exception& error) override {
    const std::string_view what = error.what();
    reject(fmt::format("not JSON: {:.300}", without_url(what.substr(what.find("] ") + 2))));
  }

  Json result;

 private:
  struct Open {
    Json value;
    std::string key;
    std::set<std::string> keys;
  };

  [[noreturn]] static void reject(const std::string& cause) { throw detail::make_error(MOLT_BAD_MESSAGE, cause); }

  bool begin(Json container) {
    if (open_.size() == deepest_) reject(fmt::format("the JSON nests more than {} deep", deepest_));
    open_.push_back({std::move(container), {}, {}});
    return true;
  }

  bool add(Json value) {
    if (open_.empty()) {
      result = std::move(value);
    } else if (open_.back().value.is_array()) {
      open_.back().value.push_back(std::move(value));
    } else {
      append_member(open_.back().value, std::move(open_.back().key), std::move(value));
    }
    return true;
  }

  std::size_t deepest_;
  std::vector<Open> open_;
};

bool is_printable(std::string text) {
  std::erase_if(text, [](char c) { return c == '\t' || c == '\r' || c == '\n'; });
  return detail::printable(text) == text;
}

/// The library's own reader is not used for containers: it refuses keys that are not strings, and recurses without
/// a limit.
Json read_json(detail::Reader& in, BytesAs bytes_as, int depth) {
  using Kind = detail::Reader::Type;
  const Kind kind = in.type();
  if (kind == Kind::array || kind == Kind::map) {
    if (depth == detail::max_payload_depth) detail::Reader::too_deep(depth);
    Json json = kind == Kind::array ? Json::array() : Json::object();
    for (std::size_t left = kind == Kind::array ? in.array() : in.map(); left > 0; --left) {
      Json first = read_json(in, bytes_as, depth + 1);
      if (kind == Kind::array) {
        json.push_back(std::move(first));
      } else {
        std::string key = first.is_string() ? first.get<std::string>() : dump_json(first);
        append_member(json, std::move(key), read_json(in, bytes_as, depth + 1));
      }
    }
    return json;
  }
  const std::string_view bytes = in.skip();
  if (bytes.starts_with("\xd8\x01")) {
    const auto address = detail::decode<Address>(bytes);
    return address ? Json(address.text()) : Json();
  }
  if (kind == Kind::binary && bytes_as == BytesAs::text_if_printable) {
    if (auto text = detail::decode<std::string>(bytes); is_printable(text)) return text;
  }
  const Json scalar = Json::from_msgpack(bytes);
  return scalar.is_binary() ? Json(static_cast<const std::vector<std::uint8_t>&>(scalar.get_binary())) : scalar;
}

}  // namespace

void append_member(Json& object, std::string key, Json value) {
  object.get_ref<Json::object_t&>().emplace_back(std::move(key), std::move(value));
}

Json parse_json(std::string_view text, std::size_t leeway) {
  JsonBuilder builder(detail::max_payload_depth + leeway);
  Json::sax_parse(text, &builder);
  return std::move(builder.result);
}

std::string dump_json(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

Json decode_to_json(std::string_view encoded, BytesAs bytes_as) {
  try {
    detail::Reader in(encoded);
    Json json = read_json(in, bytes_as, 0);
    in.finish();
    return json;
  } catch (const detail::Misfit& misfit) {
    throw detail::make_error(MOLT_BAD_MESSAGE, misfit.text());
  }
}

}  // namespace molt::host
