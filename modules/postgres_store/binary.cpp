// An array is 32-bit words in network order: its dimensions, whether it has NULLs (which the server works out for
// itself), its elements' type, its length and its first index. Each element follows as a length, -1 for NULL, and
// bytes.
#include "binary.hpp"

#include <arpa/inet.h>

#include <cstring>
#include <molt/error.hpp>

namespace molt::postgres_store {
namespace {

constexpr std::size_t word_size = 4;
constexpr std::size_t length_offset = 3 * word_size;

std::string encode_word(std::size_t number) {
  const std::uint32_t word = htonl(static_cast<std::uint32_t>(number));
  return {reinterpret_cast<const char*>(&word), word_size};
}

std::string_view take_bytes(std::string_view& from, std::size_t count) {
  if (count > from.size()) throw Error("store_failed", "PostgreSQL's answer is malformed");
  const std::string_view taken = from.substr(0, count);
  from.remove_prefix(count);
  return taken;
}

}  // namespace

Array::Array(Of type)
    : encoded_(encode_word(1) + encode_word(0) + encode_word(static_cast<std::size_t>(type)) + encode_word(0) +
               encode_word(1)) {}

void Array::add(std::optional<std::string_view> bytes) {
  encoded_.append(encode_word(bytes ? bytes->size() : UINT32_MAX)).append(bytes.value_or(""));
  encoded_.replace(length_offset, word_size, encode_word(++size_));
}

void Array::add_integer(std::size_t number) { add(encode_word(number)); }

std::uint32_t decode_integer(std::string_view encoded) {
  std::uint32_t word = 0;
  std::memcpy(&word, take_bytes(encoded, word_size).data(), word_size);
  return ntohl(word);
}

std::vector<std::string_view> decode_array(std::string_view encoded) {
  const std::size_t dimensions = decode_integer(take_bytes(encoded, length_offset));  // none, if it is empty
  take_bytes(encoded, dimensions * 2 * word_size);
  std::vector<std::string_view> elements;
  while (!encoded.empty()) {
    const std::size_t length = decode_integer(take_bytes(encoded, word_size));
    elements.push_back(take_bytes(encoded, length));
  }
  return elements;
}

}  // namespace molt::postgres_store
