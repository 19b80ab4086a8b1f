#include "plain_records.hpp"

#include <molt/services/store.hpp>

#include "messages.hpp"
#include "names.hpp"

namespace arena {
namespace {

constexpr std::string_view account_prefix = "account/";

struct PlainScore {
  std::int64_t points = 0;
};
MOLT_STRUCT(PlainScore, points)

/// Two records may have names that now make one key. The second keeps an account of its own, under its exact name.
molt::Task<> import_record(molt::Service& service, molt::store::Entry record) {
  auto account = record.value.as<Account>();
  account.origin = record.key;
  const std::string typed = record.key.substr(account_prefix.size());
  const molt::Value score = co_await service.call("store", molt::store::Get{"score/" + typed});
  if (!score.is_null()) account.points = score.as<PlainScore>().points;

  const Name name = read_name(typed);
  if (!name.key || (co_await service.call(account_named(*name.key), Register{account})).origin != record.key)
    co_await service.call(account_named(name.exact_key), Register{account});
  co_await service.call("store", molt::store::Batch{.writes = {{record.key, {}}, {"score/" + typed, {}}}});
}

}  // namespace

molt::Task<std::size_t> import_plain_records(molt::Service& service) {
  molt::store::Scan scan{.prefix = std::string(account_prefix), .limit = 500};
  std::size_t count = 0;
  do {
    molt::store::Page page = co_await service.call("store", scan);
    std::vector<molt::Task<>> imports;
    for (molt::store::Entry& record : page.entries) imports.push_back(import_record(service, std::move(record)));
    count += (co_await molt::all(std::move(imports))).size();
    scan.after = page.next;
  } while (scan.after);
  co_return count;
}

}  // namespace arena
