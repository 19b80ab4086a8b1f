#include "read.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <string>

#include "../store/limits.hpp"
#include "schema.hpp"

namespace molt::postgres_store {
namespace {

/// Above the keys that begin with `prefix`, and no higher than any other that is.
std::string end_of_prefix(std::string prefix) {
  while (prefix.ends_with('\xff')) prefix.pop_back();
  if (prefix.empty()) return prefix.append(store::longest_key + 1, '\xff');
  prefix.back() = static_cast<char>(static_cast<unsigned char>(prefix.back()) + 1);
  return prefix;
}

void take_row(Request& request, const Rows& rows, int row) try {
  auto* page = std::get_if<store::Page>(&request.reply);
  if (page == nullptr) {
    request.reply = from_stored(rows.at(row, 2));
  } else if (rows.is_null(row, 2)) {
    page->next.emplace();
  } else {
    page->entries.push_back({std::string(rows.at(row, 1)), from_stored(rows.at(row, 2))});
  }
} catch (const Error& error) {
  request.error = error;
}

/// The query has no last ORDER BY, for which the server would copy every value once more.
void finish_page(store::Page& page) {
  if (!std::ranges::is_sorted(page.entries, {}, &store::Entry::key))
    std::ranges::sort(page.entries, {}, &store::Entry::key);
  if (page.next && !page.entries.empty()) page.next = page.entries.back().key;
}

}  // namespace

// A row is the number of its request, a key and a value. A page that is not the last has one more row, with no value.
// length() does not fetch a large value, so those that do not fit are never read.
void prepare_read(Connection& connection) {
  connection.prepare("read",
                     fmt::format(R"(
    SELECT request, NULL::bytea, {value} FROM unnest($1::integer[], $2::bytea[]) AS get(request, k)
    UNION ALL
    SELECT request, whole_key, CASE WHEN place = 1 OR (place <= most AND total <= {page_bytes}) THEN value END
    FROM unnest($3::integer[], $4::bytea[], $5::bytea[], $6::integer[]) AS scan(request, low, high, most), LATERAL (
      SELECT key || rest AS whole_key, value, size, row_number() OVER so_far AS place, sum(size) OVER so_far AS total
      FROM (
        SELECT key, rest, value, length(key) + length(rest) + length(value) AS size FROM molt_store
        WHERE key BETWEEN {low} AND {high} AND key || rest >= low AND key || rest < high
        ORDER BY key, rest LIMIT most + 1
      ) AS candidates
      WINDOW so_far AS (ORDER BY key, rest ROWS UNBOUNDED PRECEDING)
    ) AS page
    WHERE place <= 2 OR total - size <= {page_bytes})",
                                 fmt::arg("value", look_up("value", "k")), fmt::arg("low", indexed_part("low")),
                                 fmt::arg("high", indexed_part("high")), fmt::arg("page_bytes", store::page_bytes)));
}

void read(Connection& connection, Requests requests) {
  Array gets(Array::Of::integer);
  Array keys;
  Array scans(Array::Of::integer);
  Array lows;
  Array highs;
  Array limits(Array::Of::integer);
  for (std::size_t number = 0; number < requests.size(); ++number) {
    Request& request = *requests[number];
    if (const auto* scan = request.as<store::Scan>()) {
      scans.add_integer(number);
      lows.add(store::first_key(*scan));
      highs.add(end_of_prefix(scan->prefix));
      limits.add_integer(scan->limit);
      request.reply = store::Page();
    } else {
      gets.add_integer(number);
      keys.add(request.as<store::Get>()->key);
    }
  }
  const Rows rows = connection.run("read", {&gets, &keys, &scans, &lows, &highs, &limits});
  for (int row = 0; row < rows.size(); ++row) {
    if (const std::size_t number = decode_integer(rows.at(row, 0)); number < requests.size())
      take_row(*requests[number], rows, row);
  }
  for (const auto& request : requests) {
    if (auto* page = std::get_if<store::Page>(&request->reply)) finish_page(*page);
  }
}

}  // namespace molt::postgres_store
