#include "credentials.hpp"

#include <sodium.h>

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <boost/locale/utf.hpp>

namespace arena {
namespace {

constexpr std::size_t longest_name = 20;
constexpr std::size_t longest_password = 256;

bool is_fit_name(std::string_view name) {
  namespace utf = boost::locale::utf;
  std::size_t length = 0;
  for (auto at = name.begin(); at != name.end(); ++length) {
    const utf::code_point c = utf::utf_traits<char>::decode(at, name.end());
    if (c == utf::illegal || c == utf::incomplete || c < 0x20 || (c >= 0x7f && c < 0xa0)) return false;
  }
  return length >= 1 && length <= longest_name;
}

void prepare_sodium() {
  if (sodium_init() < 0) throw std::runtime_error("libsodium cannot start");
}

}  // namespace

Credentials read_credentials(std::string_view frame) {
  constexpr std::string_view verb = "login\n";
  const std::size_t name_end = frame.find('\n', verb.size());
  if (!frame.starts_with(verb) || name_end == std::string_view::npos)
    throw molt::Error("bad_frame", "the first frame must be a login");
  const std::locale& ascii = std::locale::classic();
  const std::string name = boost::trim_copy(std::string(frame.substr(verb.size(), name_end - verb.size())), ascii);
  const std::string_view password = frame.substr(name_end + 1);
  if (!is_fit_name(name)) throw molt::Error("bad_name", fmt::format("a name has 1 to {} characters", longest_name));
  if (password.empty() || password.size() > longest_password)
    throw molt::Error("bad_password", fmt::format("a password has 1 to {} bytes", longest_password));
  return {name, boost::to_lower_copy(name, ascii), std::string(password)};
}

std::string hash_password(const std::string& password, HashCost cost) {
  prepare_sodium();
  std::array<char, crypto_pwhash_STRBYTES> hash{};
  if (crypto_pwhash_str(hash.data(), password.data(), password.size(), cost.passes, cost.kibibytes * 1024UL) != 0)
    throw std::runtime_error(fmt::format("cannot hash with {} passes over {} KiB", cost.passes, cost.kibibytes));
  return hash.data();
}

bool password_matches(const std::string& password, const std::string& hash) {
  prepare_sodium();
  return crypto_pwhash_str_verify(hash.c_str(), password.data(), password.size()) == 0;
}

}  // namespace arena
