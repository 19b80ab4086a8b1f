#include "staging.hpp"

#include <fmt/format.h>

#include "schema.hpp"

namespace molt::postgres_store {
namespace {

void require_empty(const Rows& is_empty) {
  if (is_empty.at(0, 0) != "t") throw Error("refused", "the table molt_store has entries: import into an empty one");
}

}  // namespace

Staging::Staging(const Config& config) : connection_(config) {
  configure_session(connection_, config);
  check_schema(connection_, false);
  require_empty(connection_.execute("SELECT NOT EXISTS (SELECT FROM molt_store)"));
  connection_.execute("CREATE TEMPORARY TABLE molt_staging (k bytea, v bytea)");
  connection_.prepare("stage", "INSERT INTO molt_staging SELECT * FROM unnest($1::bytea[], $2::bytea[])");
}

void Staging::add(const std::vector<store::Entry>& entries) {
  Array keys;
  Array values;
  for (const store::Entry& entry : entries) {
    keys.add(entry.key);
    values.add(entry.value.encoded());
  }
  connection_.run("stage", {&keys, &values});
  entries_ += entries.size();
  bytes_ += keys.encoded().size() + values.encoded().size();
}

// The lock keeps writers out between the check and the commit. Reads go on.
void Staging::publish() {
  const std::string sql = fmt::format(R"(
    LOCK TABLE molt_store IN EXCLUSIVE MODE;
    WITH target AS (SELECT NOT EXISTS (SELECT FROM molt_store) AS is_empty),
      moved AS (INSERT INTO molt_store SELECT {}, v FROM molt_staging WHERE (SELECT is_empty FROM target))
    SELECT is_empty FROM target)",
                                      key_columns("k"));
  require_empty(connection_.execute(sql, time_for(bytes_, entries_)));
}

}  // namespace molt::postgres_store
