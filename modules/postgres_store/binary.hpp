// PostgreSQL's binary format, as far as the store's parameters and results need it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace molt::postgres_store {

/// A parameter of type bytea[] or integer[].
class Array {
 public:
  /// The OIDs of the elements' types.
  enum class Of : std::uint8_t { bytea = 17, integer = 23 };

  explicit Array(Of type = Of::bytea);

  /// Nothing adds a NULL.
  void add(std::optional<std::string_view> bytes);
  void add_integer(std::size_t number);
  [[nodiscard]] const std::string& encoded() const { return encoded_; }
  [[nodiscard]] std::size_t size() const { return size_; }

 private:
  std::string encoded_;
  std::size_t size_ = 0;
};

std::uint32_t decode_integer(std::string_view encoded);
/// The elements of a bytea[] without NULLs, which point into it.
std::vector<std::string_view> decode_array(std::string_view encoded);

}  // namespace molt::postgres_store
