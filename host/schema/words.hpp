// Durations, sizes and names, as people write and read them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace molt::host {

/// "250ms", "5 s", "1.5 Hours", "1h 30m": nanoseconds.
std::optional<std::int64_t> parse_duration(std::string_view text);
/// "64MiB", "10 kb": bytes. A kB is 1,000 bytes and a KiB 1,024.
std::optional<std::uint64_t> parse_size(std::string_view text);
std::string duration_text(std::int64_t nanoseconds);
std::string lower_case(std::string_view text);
/// For quoting bad input: cuts it after the scheme of its first URL, whose rest may hold a password.
std::string without_url(std::string_view text);

/// The end of an error about an unknown word: the nearest known one, and the others if they are few.
std::string suggestion(std::string_view word, const std::vector<std::string>& known);

}  // namespace molt::host
