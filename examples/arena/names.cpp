#include "names.hpp"

#include <fmt/format.h>
#include <utf8proc.h>

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <boost/algorithm/string/trim_all.hpp>
#include <memory>
#include <vector>

namespace arena {
namespace {

constexpr std::size_t longest_name = 20;
/// Of an entity.
constexpr std::size_t longest_key = 190;

using CodePoint = utf8proc_int32_t;

molt::Error bad_name(std::string_view cause) { return {"bad_name", cause}; }
molt::Error bad_length() { return bad_name(fmt::format("A name has 1 to {} characters.", longest_name)); }

const utf8proc_uint8_t* bytes_of(std::string_view text) {
  return reinterpret_cast<const utf8proc_uint8_t*>(text.data());
}

std::vector<CodePoint> code_points(std::string_view text) {
  std::vector<CodePoint> all;
  while (!text.empty()) {
    const utf8proc_ssize_t size = utf8proc_iterate(bytes_of(text), std::ssize(text), &all.emplace_back());
    if (size < 0) throw bad_name("A name is text in UTF-8.");
    text.remove_prefix(static_cast<std::size_t>(size));
  }
  return all;
}

/// The text has no NUL.
std::string normalize(const std::string& text, utf8proc_uint8_t* (*form)(const utf8proc_uint8_t*)) {
  const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> result(form(bytes_of(text)), std::free);
  if (!result) throw std::bad_alloc();
  return reinterpret_cast<const char*>(result.get());
}

bool is_control(CodePoint c) { return utf8proc_category(c) == UTF8PROC_CATEGORY_CC; }

/// It would break the line that the name is in, or turn around the text that follows.
bool disturbs_layout(CodePoint c) {
  const utf8proc_property_t& known = *utf8proc_get_property(c);
  if (known.category == UTF8PROC_CATEGORY_ZL || known.category == UTF8PROC_CATEGORY_ZP) return true;
  return (c >= 0x202a && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);  // embeddings, overrides and isolates
}

bool is_visible(CodePoint c) {
  constexpr CodePoint braille_blank = 0x2800;
  constexpr CodePoint null_notehead = 0x1d159;
  return std::string_view("LNPS").find(*utf8proc_category_string(c)) != std::string_view::npos && c != braille_blank &&
         c != null_notehead;
}

molt::Result<std::string> key_of(const std::string& name) {
  if (std::ranges::any_of(code_points(name), disturbs_layout))
    return bad_name("A name has no characters that break a line or change the direction of text.");
  // This form also drops what is invisible, and makes the other spaces plain ones.
  const std::string key = boost::trim_all_copy(normalize(name, utf8proc_NFKC_Casefold), std::locale::classic());
  if (std::ranges::none_of(code_points(key), is_visible))
    return bad_name("A name needs a letter, a digit or a symbol.");
  if (key.size() > longest_key) return bad_length();
  return key;
}

}  // namespace

Name read_name(std::string_view typed) {
  const std::locale& ascii = std::locale::classic();
  const std::string trimmed = boost::trim_copy(std::string(typed), ascii);
  const std::vector<CodePoint> characters = code_points(trimmed);
  if (std::ranges::any_of(characters, is_control)) throw bad_name("A name has no tabs or other control characters.");
  const std::string composed = normalize(trimmed, utf8proc_NFC);
  // A key has no capitals, so it is never one of these.
  const std::string exact_key = "EXACT " + boost::to_lower_copy(trimmed, ascii);
  if (trimmed.empty() || std::min(characters.size(), code_points(composed).size()) > longest_name ||
      exact_key.size() > longest_key)
    throw bad_length();
  return {composed, key_of(composed), exact_key};
}

}  // namespace arena
