#include "passwords.hpp"

#include <sodium.h>

namespace arena {
namespace {

constexpr std::ptrdiff_t longest_password = 256;

void prepare_sodium() {
  if (sodium_init() < 0) throw std::runtime_error("libsodium cannot start");
}

}  // namespace

void check_password(std::string_view password) {
  const auto begins_character = [](char byte) { return (static_cast<unsigned char>(byte) & 0xc0U) != 0x80; };
  if (password.empty() || std::ranges::count_if(password, begins_character) > longest_password)
    throw molt::Error("bad_password", fmt::format("A password has 1 to {} characters.", longest_password));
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
