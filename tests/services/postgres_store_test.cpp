#include <libpq-fe.h>

#include <csignal>
#include <future>
#include <memory>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "services/stores.hpp"
#include "support/tcp_proxy.hpp"

BOOST_AUTO_TEST_SUITE(postgres_store_test)
using namespace molt::test;

/// Another program's connection.
struct Session {
  explicit Session(const PostgresServer& server) : handle(PQconnectdb(server.url().c_str()), PQfinish) {}

  /// The first value that it gives.
  std::string operator()(const std::string& sql) const {
    const std::unique_ptr<PGresult, void (*)(PGresult*)> result(PQexec(handle.get(), sql.c_str()), PQclear);
    BOOST_REQUIRE_MESSAGE(*PQresultErrorMessage(result.get()) == '\0' && result, PQerrorMessage(handle.get()));
    return PQntuples(result.get()) > 0 && PQnfields(result.get()) > 0 ? PQgetvalue(result.get(), 0, 0) : "";
  }

  void await_waiting(int sessions) const {
    eventually([&] { return (*this)("SELECT count(*) FROM pg_locks WHERE NOT granted") == std::to_string(sessions); });
  }

  /// Has the server run this for each row that is inserted or updated, or that a store locks.
  void on_write(const std::string& statements) const {
    (*this)("CREATE FUNCTION on_write() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN " + statements +
            "; RETURN NEW; END $$;"
            "CREATE TRIGGER on_write BEFORE INSERT ON molt_store FOR EACH ROW EXECUTE FUNCTION on_write()");
  }

  std::unique_ptr<PGconn, void (*)(PGconn*)> handle;
};

struct Unlaunched : StoreNode<TestNode> {
  std::string put_error(const std::string& key, const Json& value) {
    return thrown_by([&] { put(key, value); });
  }
  std::future<Json> ask_meanwhile(const std::string& message, const Json& fields) {
    return std::async(std::launch::async, [=, this] { return ask(message, fields); });
  }
  Json together(const std::vector<Json>& batches) {
    return node(call_of("user", "Together", {{"batches", batches}}) + " --timeout 60s");
  }
  void set_default(const std::string& setting) {
    sql("ALTER DATABASE " + sql("SELECT current_database()") + " SET " + setting);
  }

  PostgresServer& server = PostgresServer::shared();
  Session sql{server};
  Json user = node("launch store_user --name user");
};

struct Launched : Unlaunched {
  Launched() { node(launch_at(server.url())); }
};

/// Long enough to connect on a busy machine.
const std::string short_timeout = sanitized ? "2s" : "700ms";

Json entry(const std::string& key, const Json& value = nullptr) { return {{"key", key}, {"value", value}}; }

Json batch(const std::vector<Json>& writes, const std::vector<Json>& expected = {}) {
  return {{"writes", writes}, {"expected", expected}};
}

struct TwoStores : Unlaunched {
  TwoStores() {
    set_default("default_transaction_isolation = 'repeatable read'");
    auto launching = std::async(std::launch::async, [&] { other.node(launch_at(server.url())); });
    node(launch_at(server.url()));
    launching.get();
  }

  /// The replies to a Batch of each node, which the server begins at the same moment.
  std::pair<Json, Json> race(const Json& own, const Json& others) {
    sql("BEGIN; LOCK TABLE molt_store");
    auto first = ask_meanwhile("Batch", own);
    auto second = std::async(std::launch::async, [&] { return other.ask("Batch", others); });
    sql.await_waiting(2);
    sql("COMMIT");
    return {first.get(), second.get()};
  }

  StoreNode<TestNode> other;
};

BOOST_FIXTURE_TEST_CASE(batches_of_two_nodes_take_place_one_after_the_other, TwoStores) {
  sql.on_write("PERFORM pg_sleep(0.003)");  // so that each is in the middle of its work while the other is
  for (const Json& before : {Json(), Json(0), Json(), Json(0)}) {
    const Json reset = batch({entry("x", before), entry("y", before)});
    ask("Batch", reset);
    auto [own, others] =
        race(batch({entry("x", 1)}, {entry("x", before)}), batch({entry("x", 2)}, {entry("x", before)}));
    BOOST_TEST(own != others);
    BOOST_TEST(other.get("x") == (own == true ? 1 : 2));

    ask("Batch", reset);
    std::tie(own, others) =
        race(batch({entry("x", 1)}, {entry("y", before)}), batch({entry("y", 1)}, {entry("x", before)}));
    BOOST_TEST(own != others);

    ask("Batch", reset);
    race(batch({entry("x", 1), entry("y")}), batch({entry("y", 1), entry("x")}));
    BOOST_TEST(sql("SELECT count(*) FROM molt_store") == "1");
  }
  BOOST_TEST(server.log().find("deadlock") == std::string::npos);
}

BOOST_FIXTURE_TEST_CASE(a_batch_waits_for_a_write_of_its_own_keys_and_for_no_other, TwoStores) {
  sql("BEGIN; INSERT INTO molt_store VALUES ('k', '', '', '\\x01')");
  auto waiting = ask_meanwhile("Batch", batch({entry("a", 1)}, {entry("k")}));
  sql.await_waiting(1);
  BOOST_TEST(other.ask("Batch", batch({entry("b", 1)}, {entry("c")})) == true);
  BOOST_TEST(other.get("a").is_null());
  sql("COMMIT");
  BOOST_TEST(waiting.get() == false);
  BOOST_TEST(sql("SELECT string_agg(encode(key, 'escape'), ' ' ORDER BY key) FROM molt_store") == "b k");
}

BOOST_FIXTURE_TEST_CASE(a_deadlock_is_tried_again, Launched) {
  sql("CREATE SEQUENCE attempts");
  sql.on_write("IF nextval('attempts') = 1 THEN RAISE deadlock_detected; END IF");
  put("k", 1);
  BOOST_TEST(sql("SELECT last_value FROM attempts") == "2");
  BOOST_TEST(get("k") == 1);
}

BOOST_FIXTURE_TEST_CASE(a_lock_that_is_kept_fails_writes_until_it_is_free, Unlaunched) {
  node(launch_at(server.url(), short_timeout));
  put("k", 1);
  sql("BEGIN; SELECT FROM molt_store FOR UPDATE");
  BOOST_TEST(contains(put_error("k", 2), "store_locked"));
  BOOST_TEST(get("k") == 1);
  sql("ROLLBACK");
  put("k", 3);
  BOOST_TEST(get("k") == 3);
}

BOOST_FIXTURE_TEST_CASE(a_client_that_freezes_in_a_write_holds_no_lock, Launched) {
  // It sends all but the closing Sync, and reads nothing.
  const Session frozen(server);
  PGconn* client = frozen.handle.get();
  BOOST_REQUIRE(PQenterPipelineMode(client) == 1);
  const char* write = R"(CALL molt_store_write('{k}', '{"\\x01"}', '{}', '{}', '{}', '{}', '{}', NULL, NULL))";
  BOOST_REQUIRE(PQsendQueryParams(client, write, 0, nullptr, nullptr, nullptr, nullptr, 0) == 1);
  BOOST_REQUIRE(PQflush(client) == 0);
  eventually([&] { return get("k") == 1; });
  BOOST_TEST(ask("CompareAndSwap", {{"key", "k"}, {"expected", 1}}) == true);
}

BOOST_FIXTURE_TEST_CASE(a_write_that_does_not_fit_fails_alone_and_notices_are_not_printed, WithPostgres<NodeProcess>) {
  Session(server).on_write("RAISE WARNING 'a notice'; IF length(NEW.value) > 1000 THEN RAISE disk_full; END IF");
  node("launch services_user --name user");
  BOOST_TEST(node(R"(call user Squeeze {"bytes": 2000})") == Json({"ok", "store_full", "ok"}));
  BOOST_TEST(get("2") == "xx");
  BOOST_TEST(node.process().err() == "");
}

BOOST_FIXTURE_TEST_CASE(writes_that_read_too_much_together_are_made_apart, Launched) {
  sql("INSERT INTO molt_store SELECT int4send(n), '', '', '\\xdb01100000'::bytea || repeat('x', 17825792)::bytea "
      "FROM generate_series(1, 2) AS n");
  const Json first = batch({entry("a", 1)}, {entry("\0\0\0\1"s)});
  const Json second = batch({entry("a", 2)}, {entry("\0\0\0\2"s)});
  BOOST_TEST(together({batch({}), first, second, batch({entry("b", 1)})}) == Json({"true", "false", "false", "true"}));
  BOOST_TEST(contains(server.log(), "program_limit_exceeded"));
}

BOOST_FIXTURE_TEST_CASE(a_write_whose_answer_is_lost_fails_and_is_not_repeated, Unlaunched) {
  TcpProxy proxy(server.port);
  node(launch_at(server.url(proxy.port)));
  proxy.drop_answer_to("the key");
  BOOST_TEST(contains(node.error(call_of("store", "CompareAndSwap", entry("the key", 1))), "store_failed"));
  BOOST_TEST(proxy.dropped() == 1);
  BOOST_TEST(get("the key") == 1);

  proxy.drop_answer_to("the key");
  BOOST_TEST(get("the key") == 1);
  BOOST_TEST(proxy.dropped() == 2);

  proxy.cut();
  proxy.mend();
  BOOST_TEST(put_error("k", 1) == "(nothing thrown)");
}

BOOST_FIXTURE_TEST_CASE(a_write_that_was_given_up_cannot_overtake_a_later_request, Unlaunched) {
  TcpProxy proxy(server.port);
  node(launch_at(server.url(proxy.port)));
  sql.on_write("IF NEW.value = '\\x01' THEN PERFORM pg_advisory_xact_lock(1); END IF");
  sql("SELECT pg_advisory_lock(1)");
  auto given_up = ask_meanwhile("Put", entry("k", 1));
  sql.await_waiting(1);
  proxy.cut();
  BOOST_TEST(contains(thrown_by([&] { given_up.get(); }), "store_failed"));
  proxy.mend();
  BOOST_TEST(upgrade_to_rebuilt(node, "postgres_store") == 1);
  put("k", 2);
  BOOST_TEST(sql("SELECT count(*) FROM pg_locks WHERE NOT granted") == "0");
  sql("SELECT pg_advisory_unlock(1)");
  BOOST_TEST(get("k") == 2);
}

BOOST_FIXTURE_TEST_CASE(silence_fails_all_that_wait_but_a_large_request_has_longer, Unlaunched) {
  TcpProxy proxy(server.port);
  node(launch_at(server.url(proxy.port), short_timeout));
  proxy.mute();
  BOOST_TEST((together(std::vector(1100, batch({entry("k", 1)}))) == Json(Words(1100, "store_failed"))));
  BOOST_TEST(metric_of(node, "store_operations_total") < 1100);
  node.await_log("has not answered in time");
  proxy.mend();
  sql.on_write(fmt::format("IF NEW.key = '0' THEN PERFORM pg_sleep_for('{}'); END IF", short_timeout));
  node(R"(call user Fill {"count": 1, "bytes": 8000000} --timeout 60s)");
  node.await_log("PostgreSQL is back");
}

BOOST_AUTO_TEST_CASE(silence_does_not_keep_a_node_from_stopping) {
  PostgresServer& server = PostgresServer::shared();
  TcpProxy proxy(server.port);
  NodeProcess node(server.service(server.url(proxy.port)) + "config.timeout = '" + short_timeout + "'");
  proxy.mute();
  BOOST_TEST(contains(node.error(R"(call store Get {"key": "k"} --timeout 1ms)"), "timeout"));
  node.process().signal(SIGTERM);
  BOOST_TEST(node.process().wait() == 0);
}

BOOST_FIXTURE_TEST_CASE(acknowledged_writes_outlast_a_crash_of_the_server, Unlaunched) {
  set_default("synchronous_commit = off");
  node(launch_at(server.url()));
  Writers writers(node);
  writers.await_more();
  server.stop();
  writers.threads.clear();
  BOOST_TEST(contains(put_error("k", 1), "store_failed: cannot connect to PostgreSQL"));

  StoreNode<TestNode> late;
  BOOST_TEST(contains(late.node.error(launch_at(server.url(), "100ms")), "Connection refused"));
  auto launching = std::async(std::launch::async, [&] { late.node(launch_at(server.url())); });
  server.start();
  launching.get();
  put("k", 2);
  BOOST_TEST(late.get("k") == 2);
  for (std::size_t i = 0; i < 4; ++i) expect_whole_batches(node, "store", i, writers.acknowledged[i]);
}

BOOST_FIXTURE_TEST_CASE(statements_that_were_planned_for_an_empty_table_read_only_their_rows, Unlaunched) {
  node(launch_at(server.url()));
  sql("VACUUM ANALYZE molt_store");
  const auto use = [&] {
    ask("Batch", batch({entry("a", 1), entry("b")}, {entry("c")}));
    get("a");
    return ask("Scan", {{"prefix", "1999"}})["entries"].size() + ask("Scan", {{"limit", 5}})["entries"].size();
  };
  BOOST_TEST(use() == 1U);
  node(R"(call user Fill {"count": 2000} --timeout 60s)");
  BOOST_TEST(use() == 6U);
  node("stop store");  // a session reports its figures as it ends
  const std::string from = " FROM pg_stat_user_tables WHERE relname = 'molt_store'";
  eventually([&] { return std::stoi(sql("SELECT n_tup_del" + from)) == 4; });
  BOOST_TEST(std::stoi(sql("SELECT seq_tup_read + idx_tup_fetch" + from)) < 200);
}

BOOST_FIXTURE_TEST_CASE(a_foreign_newer_or_lost_table_is_refused_untouched, Unlaunched) {
  sql("CREATE TABLE molt_store (key text)");
  BOOST_TEST(contains(node.error(launch_at(server.url())), "the table molt_store is not a molt store"));
  sql("COMMENT ON TABLE molt_store IS 'molt store, format 2'");
  BOOST_TEST(contains(node.error(launch_at(server.url())), "has format version 2"));
  BOOST_TEST(sql("SELECT to_regproc('molt_store_write') IS NULL") == "t");

  sql("DROP TABLE molt_store");
  node(launch_at(server.url()));
  sql("DROP TABLE molt_store");
  BOOST_TEST(contains(put_error("k", 1), "store_failed"));
  BOOST_TEST(upgrade_to_rebuilt(node, "postgres_store") == 1);
  BOOST_TEST(contains(put_error("k", 1), "has no table molt_store"));
  BOOST_TEST(contains(node.error(R"(call store Backup {"path": "copy"})"), "pg_dump"));
}

BOOST_AUTO_TEST_CASE(the_password_is_never_shown) {
  PostgresServer& server = PostgresServer::shared();
  const std::string at = fmt::format("127.0.0.1:{}", server.port);
  // Should a bad URL get through, libpq still has no other server to try.
  NodeProcess node(server.service(), {}, {"PGHOSTADDR=127.0.0.1", "PGPORT=" + std::to_string(server.port)});
  std::string shown;
  const auto note = [&](const Ran& ran) { return shown += ran.out + ran.err, ran.out + ran.err; };
  for (const Words& command : {Words{"state", "store"}, {"describe", "postgres_store"}, {"list"}, {"stop", "store"}})
    note(node.ctl(command));

  for (const auto& [url, cause] : std::initializer_list<std::pair<std::string, std::string>>{
           {"", "url is missing"},
           {"password=hush", "is not a PostgreSQL URL"},
           {"postgresql://molt:hush@/postgres?port=" + std::to_string(server.port), "names no host"},
           {"postgresql://molt:hush@" + at + "/postgres", "password authentication failed"},
           {"postgresql://molt@" + at + "/postgres?password=hush", "password authentication failed"},
           {server.url() + "_not", "does not exist"},
           {"postgresql://molt:hush%zz@" + at, "is malformed"},
           {"postgresql://molt:hush@[" + at, "is malformed"},
           {"postgresql://molt@" + at + "/postgres?password=a&hush", "is malformed"},
           {"postgresql://molt:a@hush@" + at, "has an @"},
           {"postgresql://molt:hush/hush@" + at, "has an @"},
           {"postgresql://" + at + "?password=hush@hush", "has an @"},
           {"postgresql://molt:hush/postgres", "is not a number"},
           {"postgresql://molt@" + at + "/postgres&password=hush", "has a password inside its dbname"}}) {
    const std::string error = node.error(launch_at(url));
    BOOST_TEST(contains(error, cause));
    shown += error;
  }

  for (const char* config : {R"({"url": "postgresql://molt:hush\q@db"})", R"("postgresql://molt:hush@db")",
                             "postgresql://molt:hush@db", R"({"timeout": ["postgresql://molt:hush@db"]})"}) {
    const Ran ran = node.ctl({"launch", "postgres_store", "--config", config});
    BOOST_TEST(ran.status != 0);
    note(ran);
  }
  node(launch_at(fmt::format("postgresql://molt@{}/postgres?password={}", at, PostgresServer::password)));
  note(node.ctl({"state", "store"}));
  node("stop store");
  note(node.ctl({"apply"}));
  node.configure(server.service("postgresql://molt:hush@" + at));
  BOOST_TEST(contains(note(node.ctl({"apply"})), "only with a restart"));
  note(run_molt({"check", node.file()}));
  node.process().signal(SIGTERM);  // which flushes the log
  node.process().wait();
  shown += node.log() + node.process().err();
  BOOST_TEST(shown.find("hush") == std::string::npos, shown);
}

struct Moving : Launched {
  Moving() {
    node(launch_on(node.dir / "old.db", "old"));
    node(R"(call user Fill {"store": "old", "count": 30, "bytes": 100000})");
  }

  const std::string import_old = R"(call store Import {"from": "old"} --timeout 60s)";
};

BOOST_FIXTURE_TEST_CASE(a_store_is_imported_into_an_empty_one_only, Moving) {
  const std::string long_key(4096, 'k');
  node(call_of("old", "Put", entry(long_key, 1)));
  put("other", 1);
  BOOST_TEST(contains(node.error(import_old), "import into an empty one"));
  put("other", nullptr);
  BOOST_TEST(contains(node.error(R"(call store Import {"from": "nobody"})"), "nobody"));
  BOOST_TEST(node(import_old) == 31);
  BOOST_TEST(get(long_key) == 1);
  for (Json scan = {{"after", ""}}; !scan["after"].is_null();) {
    const Json page = ask("Scan", scan);
    BOOST_REQUIRE((page == node(call_of("old", "Scan", scan))));
    scan["after"] = page["next"];
  }
}

BOOST_FIXTURE_TEST_CASE(an_import_that_is_disturbed_leaves_nothing, Moving) {
  TcpProxy proxy(server.port);
  node("stop store");
  node(launch_at(server.url(proxy.port)));
  node(call_of("old", "Put", entry("the last key", 1)));
  proxy.drop_answer_to("the last key");
  BOOST_TEST(contains(node.error(import_old), "store_failed"));
  BOOST_TEST(sql("SELECT count(*) FROM molt_store") == "0");

  sql("BEGIN; INSERT INTO molt_store VALUES ('other', '', '', '\\x01')");
  auto importing = std::async(std::launch::async, [&] { return node.error(import_old); });
  sql.await_waiting(1);
  sql("COMMIT");
  BOOST_TEST(contains(importing.get(), "import into an empty one"));
  BOOST_TEST(sql("WITH gone AS (DELETE FROM molt_store RETURNING 1) SELECT count(*) FROM gone") == "1");

  node("launch store_user --name changing");
  BOOST_TEST(contains(node.error(R"(call store Import {"from": "changing"})"), "changed while it was copied"));
  BOOST_TEST(sql("SELECT count(*) FROM molt_store") == "0");
}

BOOST_AUTO_TEST_SUITE_END()
