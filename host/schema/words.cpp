#include "schema/words.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <numeric>
#include <span>
#include <utility>

namespace molt::host {
namespace {

struct Unit {
  /// Its spellings, each between spaces.
  std::string_view words;
  double size;
};

/// The sum of one or more numbers, each with a unit.
std::optional<double> parse_quantity(std::string_view given, std::span<const Unit> units) {
  const std::string lower = lower_case(given);
  std::string_view text = lower;
  const auto skip_spaces = [&] { text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size())); };
  std::optional<double> sum;
  for (skip_spaces(); !text.empty(); skip_spaces()) {
    double number = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number, std::chars_format::fixed);
    if (error != std::errc() || !(number >= 0)) return std::nullopt;
    text = {end, text.end()};
    skip_spaces();
    const std::string_view word = text.substr(0, text.find_first_of(" \t.0123456789"));
    const auto unit = std::ranges::find_if(
        units, [&](const Unit& each) { return each.words.find(fmt::format(" {} ", word)) != std::string_view::npos; });
    if (unit == units.end()) return std::nullopt;
    text.remove_prefix(word.size());
    sum = sum.value_or(0) + (number * unit->size);
  }
  return sum && *sum < 9e18 ? std::optional(std::round(*sum)) : std::nullopt;
}

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      diagonal = std::exchange(row[i], std::min({row[i] + 1, row[i - 1] + 1, diagonal + (letter == b[i - 1] ? 0 : 1)}));
    }
  }
  return row.back();
}

}  // namespace

std::optional<std::int64_t> parse_duration(std::string_view text) {
  static constexpr Unit units[] = {{" ns nanosecond nanoseconds ", 1},
                                   {" us \u00b5s \u03bcs microsecond microseconds ", 1e3},
                                   {" ms msec millisecond milliseconds ", 1e6},
                                   {" s sec secs second seconds ", 1e9},
                                   {" m min mins minute minutes ", 60e9},
                                   {" h hr hour hours ", 3600e9},
                                   {" d day days ", 86400e9}};
  return parse_quantity(text, units);
}

std::optional<std::uint64_t> parse_size(std::string_view text) {
  static constexpr Unit units[] = {{" b byte bytes ", 1}, {" kb ", 1e3},     {" mb ", 1e6},
                                   {" gb ", 1e9},         {" tb ", 1e12},    {" kib ", 0x1p10},
                                   {" mib ", 0x1p20},     {" gib ", 0x1p30}, {" tib ", 0x1p40}};
  return parse_quantity(text, units);
}

std::string duration_text(std::int64_t nanoseconds) {
  const auto value = static_cast<double>(nanoseconds);
  if (value < 999.5e3) return fmt::format("{:.0f}us", value / 1e3);
  if (value < 999.5e6) return fmt::format("{:.3g}ms", value / 1e6);
  if (value < 119.5e9) return fmt::format("{:.3g}s", value / 1e9);
  if (value < 59.95 * 60e9) return fmt::format("{:.3g}min", value / 60e9);
  return value < 999.5 * 3600e9 ? fmt::format("{:.3g}h", value / 3600e9) : fmt::format("{:.0f}h", value / 3600e9);
}

std::string without_url(std::string_view text) {
  const std::size_t rest = text.find("://");
  return rest == std::string_view::npos ? std::string(text) : std::string(text.substr(0, rest)) + "://...";
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  std::ranges::transform(lower, lower.begin(), [](unsigned char c) { return static_cast<char>(std::tolower(c)); });
  return lower;
}

std::string suggestion(std::string_view word, const std::vector<std::string>& known) {
  if (known.empty()) return "; there are none";
  const std::string typed = lower_case(word.substr(0, 128));
  const auto distance = [&](const std::string& each) { return edit_distance(typed, lower_case(each)); };
  const std::string& nearest = *std::ranges::min_element(known, {}, distance);
  if (distance(nearest) <= std::max<std::size_t>(2, nearest.size() / 2))
    return fmt::format("; did you mean '{}'?", nearest);
  return known.size() <= 24 ? fmt::format("; expected one of: {}", fmt::join(known, ", "))
                            : fmt::format("; the nearest is '{}'", nearest);
}

}  // namespace molt::host
