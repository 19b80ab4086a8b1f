#pragma once

#include <boost/beast/core/detail/base64.hpp>
#include <molt/value.hpp>
#include <nlohmann/json.hpp>
#include <set>

namespace molt::detail {

/// From JSON to MessagePack, as the parser goes, so that the codec of messages does the rest. It throws Misfit.
class JsonReader {
 public:
  static std::string encode(std::string_view text) {
    JsonReader reader;
    // The parser would take a NUL for the end.
    if (text.find('\0') != std::string_view::npos) Reader::fail("not JSON: it has a NUL byte, as UTF-16 would");
    nlohmann::json::sax_parse(text, &reader);
    std::string encoded(reader.out_.bytes());
    for (const auto& [offset, count] : reader.counts_) {
      const std::uint32_t bytes = big_endian(count);
      std::memcpy(&encoded[offset], &bytes, sizeof bytes);
    }
    return encoded;
  }

  static std::string bytes_of(std::string_view text) {
    namespace base64 = boost::beast::detail::base64;
    std::string bytes(base64::decoded_size(text.size() + 3), '\0');
    const auto [size, used] = base64::decode(bytes.data(), text.data(), text.size());
    if (used % 4 == 1 || text.find_first_not_of('=', used) != std::string_view::npos) Reader::fail("expected base64");
    bytes.resize(size);
    return bytes;
  }

  // The parser's events

  bool null() {
    out_.nil();
    return counted();
  }
  bool boolean(bool value) {
    out_.boolean(value);
    return counted();
  }
  bool number_integer(std::int64_t value) {
    out_.integer(value);
    return counted();
  }
  bool number_unsigned(std::uint64_t value) {
    out_.natural(value);
    return counted();
  }
  bool number_float(double value, const std::string& /*text*/) {
    out_.real(value);
    return counted();
  }
  bool string(const std::string& value) {
    out_.string(value);
    return counted();
  }
  static bool binary(const nlohmann::json::binary_t& /*value*/) { return false; }
  bool start_array(std::size_t /*count*/) { return open('\xdd'); }
  bool start_object(std::size_t /*count*/) { return open('\xdf'); }
  bool end_array() {
    open_.pop_back();
    return counted();
  }
  bool end_object() { return end_array(); }
  bool key(const std::string& name) {
    const auto [key, is_new] = open_.back().keys.insert(name);
    open_.back().key = &*key;
    if (!is_new) fail("the key comes twice");
    out_.string(name);
    return true;
  }
  bool parse_error(std::size_t /*at*/, const std::string& /*token*/, const std::exception& error) {
    const std::string_view what = error.what();
    fail(fmt::format("not JSON: {:.300}", what.substr(what.find("] ") + 2)));
  }

 private:
  struct Container {
    /// Its place in `counts_`.
    std::size_t index;
    bool is_object;
    std::set<std::string> keys = {};
    /// Of the member that is being read.
    const std::string* key = nullptr;
  };

  /// Its count is not known yet, so it gets the widest.
  bool open(char tag) {
    if (open_.size() == max_depth) Reader::too_deep(max_depth);
    out_.raw(std::string{tag, 0, 0, 0, 0});
    open_.push_back({counts_.size(), tag == '\xdf'});
    counts_.emplace_back(out_.bytes().size() - 4, 0);
    return true;
  }

  bool counted() {
    if (open_.empty()) return true;
    ++counts_[open_.back().index].second;
    open_.back().key = nullptr;
    return true;
  }

  [[noreturn]] void fail(std::string cause) const {
    Misfit misfit{std::move(cause), {}};
    for (const Container& each : open_) {
      if (!each.is_object) misfit.path += fmt::format("[{}]", counts_[each.index].second);
      if (each.key != nullptr) misfit.path += fmt::format(".{:.64}", *each.key);
    }
    throw std::move(misfit);
  }

  Writer out_;
  std::vector<Container> open_;
  /// For each container, where its count goes, and that count.
  std::vector<std::pair<std::size_t, std::uint32_t>> counts_;
};

}  // namespace molt::detail
