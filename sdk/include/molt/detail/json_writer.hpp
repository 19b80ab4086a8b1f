#pragma once

#include <boost/beast/core/detail/base64.hpp>
#include <molt/value.hpp>
#include <nlohmann/json.hpp>

namespace molt::detail {

/// From MessagePack to JSON.
class JsonWriter {
 public:
  static std::string of(std::string_view encoded) try {
    JsonWriter writer(encoded);
    writer.value();
    return std::move(writer.text_);
  } catch (const Misfit& misfit) {
    throw make_error(MOLT_BAD_MESSAGE, misfit.text());
  }

 private:
  using Type = Reader::Type;

  explicit JsonWriter(std::string_view encoded) noexcept : in_(encoded) {}

  void value() {
    switch (in_.type()) {
      case Type::nil: text_ += in_.nil() ? "null" : ""; return;
      case Type::boolean: text_ += in_.boolean() ? "true" : "false"; return;
      case Type::integer: return integer();
      case Type::real: return real();
      case Type::string: return string(in_.string());
      case Type::binary: return bytes(in_.string());
      case Type::array: return array();
      case Type::map: return object();
      case Type::extension: return string(Address(in_.address()).text());
    }
  }

  void integer() {
    if (*in_.position() == '\xcf') {
      text_ += fmt::format_int(in_.integer<std::uint64_t>()).c_str();
    } else {
      text_ += fmt::format_int(in_.integer<std::int64_t>()).c_str();
    }
  }

  /// With the fewest digits that give the same value again.
  void real() {
    const bool is_float = *in_.position() == '\xca';
    const double number = in_.real();
    if (!std::isfinite(number)) Reader::fail(fmt::format("JSON has no {}", number));
    text_ += is_float ? fmt::to_string(static_cast<float>(number)) : fmt::to_string(number);
  }

  void string(std::string_view text) {
    text_ += nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  }

  void bytes(std::string_view raw) {
    namespace base64 = boost::beast::detail::base64;
    std::string encoded(base64::encoded_size(raw.size()), '\0');
    base64::encode(encoded.data(), raw.data(), raw.size());
    text_.append("\"").append(encoded).append("\"");
  }

  void array() {
    text_ += '[';
    for (std::size_t i = 0, count = in_.array(); i < count; ++i) {
      if (i != 0) text_ += ',';
      value_at("[{}]", i);
    }
    text_ += ']';
  }

  void object() {
    text_ += '{';
    for (std::size_t i = 0, count = in_.map(); i < count; ++i) {
      if (i != 0) text_ += ',';
      // Only a Value can have keys that are no strings.
      const std::string key = in_.type() == Type::string ? std::string(in_.string()) : of(in_.skip());
      string(key);
      text_ += ':';
      value_at(".{:.64}", key);
    }
    text_ += '}';
  }

  template <class Step>
  void value_at(fmt::format_string<const Step&> form, const Step& step) {
    try {
      value();
    } catch (Misfit& misfit) {
      misfit.path.insert(0, fmt::format(form, step));
      throw;
    }
  }

  Reader in_;
  std::string text_;
};

}  // namespace molt::detail
