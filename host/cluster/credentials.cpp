#include "cluster/credentials.hpp"

#include <openssl/evp.h>

#include <array>
#include <sstream>

#include "base/files.hpp"

namespace molt::host::cluster {
namespace {

/// A seed is in base32: two bytes that say whose it is, an Ed25519 private key, and a checksum. Empty if it is none.
std::string private_key_of(std::string_view seed) {
  constexpr std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567";
  if (seed.size() != 58 || !seed.starts_with("SU") || seed.find_first_not_of(digits) != std::string_view::npos)
    return {};
  std::string bytes;
  std::size_t pending = 0;
  unsigned bits = 0;
  for (const char digit : seed) {
    pending = (pending << 5U) | digits.find(digit);
    if ((bits += 5) >= 8) bytes += static_cast<char>(pending >> (bits -= 8));
  }
  return bytes.substr(2, 32);
}

const unsigned char* unsigned_bytes(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

}  // namespace

Credentials::Credentials(const std::string& file) {
  std::istringstream words(read_file(file, std::size_t{1} << 20U));
  for (std::string word; words >> word;) {
    if (jwt_.empty() && word.starts_with("eyJ")) jwt_ = word;  // as a JSON object begins, in base64
    if (private_key_.empty()) private_key_ = private_key_of(word);
  }
  if (jwt_.empty() || private_key_.empty()) throw std::runtime_error(file + " does not hold a user's JWT and its seed");
}

std::string Credentials::sign(std::string_view nonce) const {
  const std::unique_ptr<EVP_PKEY, void (*)(EVP_PKEY*)> key(
      EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, nullptr, unsigned_bytes(private_key_), private_key_.size()),
      EVP_PKEY_free);
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> signer(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  std::array<unsigned char, 64> signature{};
  std::size_t size = signature.size();
  if (EVP_DigestSignInit(signer.get(), nullptr, nullptr, nullptr, key.get()) != 1 ||
      EVP_DigestSign(signer.get(), signature.data(), &size, unsigned_bytes(nonce), nonce.size()) != 1)
    throw std::runtime_error("OpenSSL cannot sign with Ed25519");
  std::array<unsigned char, 2 * signature.size()> text{};
  return {text.begin(), text.begin() + EVP_EncodeBlock(text.data(), signature.data(), signature.size())};
}

}  // namespace molt::host::cluster
