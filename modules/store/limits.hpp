// What a request may ask of a store, whichever module that is.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <molt/services/store.hpp>
#include <string>

namespace molt::store {

inline constexpr std::size_t longest_key = 4096;
inline constexpr std::uint32_t most_in_page = 10'000;
/// Of keys and values. A page's first entry may be larger.
inline constexpr std::size_t page_bytes = std::size_t{1} << 20U;

/// Each of these gives a request's bytes, or throws if it is past a limit.
inline std::size_t checked_size(const std::string& key, const Value& value = {}) {
  if (key.size() > longest_key) throw Error("too_large", fmt::format("a key is longer than {} bytes", longest_key));
  return key.size() + value.encoded().size();
}

inline std::size_t checked_size(const Scan& scan) {
  if (scan.limit < 1 || scan.limit > most_in_page)
    throw Error("bad_message", fmt::format("a scan's limit is from 1 to {}", most_in_page));
  return checked_size(scan.prefix) + checked_size(scan.after.value_or(""));
}

inline std::size_t checked_size(const Batch& batch) {
  std::size_t size = 0;
  for (const Entry& entry : batch.writes) size += checked_size(entry.key, entry.value);
  for (const Entry& entry : batch.expected) size += checked_size(entry.key, entry.value);
  return size;
}

/// The lowest key that the page may have.
inline std::string first_key(const Scan& scan) {
  return scan.after ? std::max(scan.prefix, *scan.after + '\0') : scan.prefix;
}

}  // namespace molt::store
