#include "schema.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

namespace molt::postgres_store {
namespace {

constexpr std::string_view table_mark = "molt store, format ";
constexpr int format_version = 1;
constexpr int indexed_bytes = 2048;

std::string digest_of(std::string_view key) {
  return fmt::format("CASE WHEN length({0}) > {1} THEN sha256({0}) ELSE '' END", key, indexed_bytes);
}

// Half-empty pages let an update stay in its row's page, where it needs no new index entry. Truncating the table, as a
// vacuum would, takes a lock that stops every node.
std::string table_definition() {
  return fmt::format(R"(
    CREATE TABLE molt_store (
      key bytea NOT NULL, digest bytea NOT NULL, rest bytea NOT NULL, value bytea NOT NULL, PRIMARY KEY (key, digest)
    ) WITH (fillfactor = 50, autovacuum_vacuum_scale_factor = 0.02, vacuum_truncate = false);
    COMMENT ON TABLE molt_store IS '{}{}')",
                     table_mark, format_version);
}

// Writes are serializable by two-phase locking, under READ COMMITTED. The first statement locks every key that is
// read or written, in the order given, which is the same on all nodes, so they cannot deadlock. An absent key is
// locked by inserting a row with an empty value, which is deleted again before the commit. Each later statement has a
// new snapshot, and so sees the last committed value of each locked key.
//
// It is a procedure so that it can end the transaction itself. A function's would stay open until the client's Sync
// message had arrived and the result had been sent, and a client that is frozen or cut off can hold up either.
//
// merged_write.hpp says what the parameters are. A database keeps the procedure that it has, so a change needs a new
// name.
std::string procedure_definition() {
  return fmt::format(R"(
    CREATE PROCEDURE molt_store_write(keys bytea[], early_values bytea[], read_keys bytea[], assumed bytea[],
                                      late_keys bytea[], late_values bytea[], most_read integer[],
                                      INOUT applied boolean, INOUT actual bytea[]) LANGUAGE plpgsql AS $body$
    BEGIN
      INSERT INTO molt_store SELECT {columns}, v FROM unnest(keys, early_values) AS given(k, v)
        ON CONFLICT (key, digest) DO UPDATE SET value = excluded.value WHERE excluded.value <> '';
      IF cardinality(most_read) > 0 THEN
        IF (SELECT sum({length}) FROM unnest(read_keys) AS k) > most_read[1] THEN
          RAISE program_limit_exceeded;
        END IF;
      END IF;
      actual := ARRAY(SELECT {value} FROM unnest(read_keys) AS k);
      applied := NOT EXISTS (SELECT FROM unnest(actual, assumed) AS pair(a, b) WHERE a <> b);
      IF NOT applied THEN
        ROLLBACK;
        RETURN;
      END IF;
      INSERT INTO molt_store SELECT {columns}, v FROM unnest(late_keys, late_values) AS given(k, v) WHERE v <> ''
        ON CONFLICT (key, digest) DO UPDATE SET value = excluded.value;
      DELETE FROM molt_store WHERE ctid = ANY (ARRAY(
        SELECT {row} FROM unnest(late_keys, late_values) AS given(k, v) WHERE v = ''
        UNION ALL
        SELECT {empty_row} FROM unnest(read_keys, actual) AS given(k, v) WHERE v = ''));
      COMMIT;
    END $body$)",
                     fmt::arg("columns", key_columns("k")), fmt::arg("length", look_up("length(value)", "k")),
                     fmt::arg("value", look_up("value", "k")), fmt::arg("row", look_up("ctid", "k")),
                     fmt::arg("empty_row", look_up("CASE WHEN value = '' THEN ctid END", "k")));
}

/// Of several nodes that do this at once, all but one wait for that one's commit and then find the name taken.
void create_unless(Connection& connection, std::string_view existing, std::string_view definition) {
  connection.execute(fmt::format(R"(
    DO $$ BEGIN
      IF {} IS NULL THEN {}; END IF;
    EXCEPTION WHEN unique_violation OR duplicate_table OR duplicate_object OR duplicate_function THEN NULL;
    END $$)",
                                 existing, definition));
}

void check_format(Connection& connection) {
  const Rows rows = connection.execute("SELECT t, obj_description(t, 'pg_class') FROM to_regclass('molt_store') AS t");
  if (rows.is_null(0, 0)) throw Error("store_failed", "the database has no table molt_store: restore it");
  const std::string_view mark = rows.at(0, 1);
  int version = 0;
  if (mark.starts_with(table_mark))
    std::from_chars(mark.data() + table_mark.size(), mark.data() + mark.size(), version);
  if (version < 1) throw Error("bad_store", "the table molt_store is not a molt store");
  if (version > format_version) {
    throw Error(
        "bad_store",
        fmt::format("the table molt_store has format version {}, and this store reads up to {}: use a newer molt",
                    version, format_version));
  }
}

}  // namespace

// Each statement is planned once, perhaps for an empty table, so the planner is left no way but the index. A lock's
// wait ends before the client's, which can then tell it from a lost server. The TCP settings end the session of a node
// that has vanished. Every value of synchronous_commit but `off` is durable, and may be there for a standby's sake.
void configure_session(Connection& connection, const Config& config) {
  connection.execute(fmt::format(R"(
    SET default_transaction_isolation = 'read committed';
    SET plan_cache_mode = force_generic_plan; SET jit = off; SET max_parallel_workers_per_gather = 0;
    SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_sort = off;
    SET enable_indexscan = on; SET enable_tidscan = on; SET enable_incremental_sort = on;
    SET statement_timeout = 0; SET lock_timeout = {};
    SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_user_timeout = 60000;
    SELECT set_config(name, CASE setting WHEN 'off' THEN 'on' ELSE setting END, false)
      FROM (SELECT 'synchronous_commit', current_setting('synchronous_commit')) AS given(name, setting))",
                                 std::max<std::int64_t>(1, config.timeout.count() / 2)));
}

void check_schema(Connection& connection, bool create) {
  if (create) create_unless(connection, "to_regclass('molt_store')", table_definition());
  check_format(connection);
  if (create) create_unless(connection, "to_regproc('molt_store_write')", procedure_definition());
}

std::string indexed_part(std::string_view key) { return fmt::format("substr({}, 1, {})", key, indexed_bytes); }

std::string key_columns(std::string_view key) {
  return fmt::format("{}, {}, substr({}, {})", indexed_part(key), digest_of(key), key, indexed_bytes + 1);
}

std::string look_up(std::string_view column, std::string_view key) {
  return fmt::format("(SELECT {} FROM molt_store WHERE key = {} AND digest = {})", column, indexed_part(key),
                     digest_of(key));
}

}  // namespace molt::postgres_store
