// What lib/skynet/crypt.lua takes from OpenSSL.
#include <openssl/evp.h>
#include <openssl/rand.h>

#include "libraries.hpp"

namespace molt::lua {
namespace {

const unsigned char* octets(std::string_view text) { return reinterpret_cast<const unsigned char*>(text.data()); }
unsigned char* octets_of(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

void check_openssl(bool has_worked, const char* what) {
  if (!has_worked) throw std::runtime_error(fmt::format("OpenSSL cannot do {}", what));
}

/// OpenSSL counts in ints.
std::string_view input_at(const Call& call, int index) {
  const std::string_view text = call.string(index);
  if (text.size() > std::size_t{1} << 30U) call.expected(index, "at most 1 GiB");
  return text;
}

/// (algorithm, text)
int digest(Call& call) {
  const char* const algorithm = call.string(1).data();
  const std::string_view text = call.string(2);
  std::string out(EVP_MAX_MD_SIZE, '\0');
  std::size_t size = 0;
  check_openssl(EVP_Q_digest(nullptr, algorithm, nullptr, text.data(), text.size(), octets_of(out), &size) == 1,
                algorithm);
  return call.give(out.substr(0, size));
}

int hmac_sha1(Call& call) {
  const std::string_view secret = call.string(1);
  const std::string_view text = call.string(2);
  std::string out(EVP_MAX_MD_SIZE, '\0');
  std::size_t size = 0;
  check_openssl(EVP_Q_mac(nullptr, "HMAC", nullptr, "SHA1", nullptr, secret.data(), secret.size(), octets(text),
                          text.size(), octets_of(out), out.size(), &size) != nullptr,
                "HMAC");
  return call.give(out.substr(0, size));
}

/// (key, whole blocks, encrypts). Triple DES with one key three times is DES, and needs no legacy provider.
int des(Call& call) {
  const std::string_view secret = call.string(1);
  if (secret.size() != 8) throw std::invalid_argument(fmt::format("a DES key has 8 bytes, and not {}", secret.size()));
  const std::string_view text = input_at(call, 2);
  const std::unique_ptr<EVP_CIPHER_CTX, decltype(&EVP_CIPHER_CTX_free)> cipher(EVP_CIPHER_CTX_new(),
                                                                               EVP_CIPHER_CTX_free);
  std::string out(text.size() + EVP_MAX_BLOCK_LENGTH, '\0');
  int size = 0;
  check_openssl(
      cipher &&
          EVP_CipherInit_ex(cipher.get(), EVP_des_ede3_ecb(), nullptr, octets(fmt::format("{0}{0}{0}", secret)),
                            nullptr, lua_toboolean(call.lua, 3)) == 1 &&
          EVP_CIPHER_CTX_set_padding(cipher.get(), 0) == 1 &&
          EVP_CipherUpdate(cipher.get(), octets_of(out), &size, octets(text), static_cast<int>(text.size())) == 1,
      "DES");
  return call.give(out.substr(0, static_cast<std::size_t>(size)));
}

int random_key(Call& call) {
  std::string out(8, '\0');
  check_openssl(RAND_bytes(octets_of(out), static_cast<int>(out.size())) == 1, "random numbers");
  return call.give(out);
}

int base64_encode(Call& call) {
  const std::string_view text = input_at(call, 1);
  std::string out((text.size() / 3 * 4) + 5, '\0');
  out.resize(static_cast<std::size_t>(EVP_EncodeBlock(octets_of(out), octets(text), static_cast<int>(text.size()))));
  return call.give(out);
}

/// It takes whole groups, and gives a zero for each '='.
int base64_decode(Call& call) {
  const std::string_view text = input_at(call, 1);
  std::string out(text.size(), '\0');
  const int size = EVP_DecodeBlock(octets_of(out), octets(text), static_cast<int>(text.size()));
  if (size < 0) throw std::invalid_argument("Invalid base64 text");
  return call.give(out.substr(0, static_cast<std::size_t>(size)));
}

/// (base, exponent), modulo the largest prime of 64 bits.
int power(Call& call) {
  __extension__ using Wide = unsigned __int128;
  constexpr std::uint64_t prime = 0xffffffffffffffc5;
  Wide result = 1;
  Wide base = call.id(1);
  for (std::uint64_t exponent = call.id(2); exponent != 0; exponent >>= 1U, base = base * base % prime) {
    if ((exponent & 1U) != 0) result = result * base % prime;
  }
  return call.give(static_cast<std::uint64_t>(result));
}

}  // namespace

Functions crypt_primitives() {
  static constexpr luaL_Reg all[] = {{"digest", bind<digest>},
                                     {"hmac_sha1", bind<hmac_sha1>},
                                     {"des", bind<des>},
                                     {"random_key", bind<random_key>},
                                     {"base64_encode", bind<base64_encode>},
                                     {"base64_decode", bind<base64_decode>},
                                     {"power", bind<power>}};
  return all;
}

}  // namespace molt::lua
