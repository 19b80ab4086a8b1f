#include <sqlite3.h>
#include <sys/resource.h>

#include <csignal>

#include "services/stores.hpp"

BOOST_AUTO_TEST_SUITE(store_test)
using namespace molt::test;

/// Another program's connection.
struct Outsider {
  explicit Outsider(const fs::path& file) { BOOST_REQUIRE(sqlite3_open(file.c_str(), &handle) == SQLITE_OK); }
  ~Outsider() { sqlite3_close(handle); }

  /// The last value that it gives.
  std::string operator()(const char* sql) {
    std::string last;
    const auto note = [](void* out, int, char** values, char**) {
      return *static_cast<std::string*>(out) = *values, 0;
    };
    BOOST_REQUIRE_MESSAGE(sqlite3_exec(handle, sql, note, &last, nullptr) == SQLITE_OK, sqlite3_errmsg(handle));
    return last;
  }

  sqlite3* handle = nullptr;
};

using Stored = WithStore<TestNode>;

BOOST_FIXTURE_TEST_CASE(an_orderly_stop_leaves_one_marked_file, Stored) {
  put("k", 1);
  BOOST_TEST(upgrade_to_rebuilt(node, "store") == 1);
  node("stop store");
  BOOST_TEST(!fs::exists(node.dir / "game.db-wal"));
  BOOST_TEST(Outsider(file)("PRAGMA application_id") == "1836018804");
}

BOOST_AUTO_TEST_CASE(a_foreign_or_newer_file_is_refused_untouched) {
  TestNode node;
  const fs::path folder = node.dir / "files";
  fs::create_directory(folder);
  write_text(folder / "text", std::string(5000, 'x'));
  write_text(folder / "byte", "x");
  Outsider(folder / "other")("PRAGMA journal_mode = WAL; CREATE TABLE entries (key, value)");
  node(launch_on(folder / "newer"));
  node("stop store");
  Outsider(folder / "newer")("PRAGMA user_version = 2");
  for (const std::string name : {"text", "byte", "other", "newer"}) {
    const std::string before = read_text(folder / name);
    BOOST_TEST(contains(node.error(launch_on(folder / name)),
                        name == "newer" ? "has format version 2" : "is not a molt store"));
    BOOST_TEST((read_text(folder / name) == before));
  }
  BOOST_TEST(std::distance(fs::directory_iterator(folder), {}) == 4);
  BOOST_TEST(contains(node.error(launch_on(folder / "no/such")), "No such file or directory"));
}

BOOST_FIXTURE_TEST_CASE(a_locked_file_fails_writes_until_it_is_free, Stored) {
  put("k", 1);
  Outsider outsider(file);
  outsider("BEGIN IMMEDIATE");
  BOOST_TEST(contains(thrown_by([&] { put("k", 2); }), "store_locked"));
  BOOST_TEST(get("k") == 1);
  outsider("ROLLBACK");
  put("k", 3);
  BOOST_TEST(get("k") == 3);
}

BOOST_AUTO_TEST_CASE(a_write_that_does_not_fit_fails_alone) {
  // A limit on the size of files stands in for the end of the disk.
  WithStore<NodeProcess> stored;
  stored.node("launch services_user --name user");
  const rlimit limit{1 << 20, 1 << 20};
  BOOST_REQUIRE(prlimit(stored.node.process().pid(), RLIMIT_FSIZE, &limit, nullptr) == 0);
  BOOST_TEST(stored.node(R"(call user Squeeze {"bytes": 1500000})") == Json({"ok", "store_full", "ok"}));
  BOOST_TEST(stored.get("1500000").is_null());
  BOOST_TEST(stored.get("2") == "xx");
}

BOOST_FIXTURE_TEST_CASE(every_acknowledged_write_outlasts_kill_9, WithStore<NodeProcess>) {
  Writers writers(node);
  writers.await_more();
  node.process().signal(SIGKILL);
  BOOST_TEST(node.process().wait() == -SIGKILL);
  writers.threads.clear();
  node.start();
  node(launch_on(file));
  for (std::size_t i = 0; i < 4; ++i) expect_whole_batches(node, "store", i, writers.acknowledged[i]);
  BOOST_TEST(Outsider(file)("PRAGMA integrity_check") == "ok");
}

BOOST_FIXTURE_TEST_CASE(a_backup_and_an_upgrade_happen_while_writes_go_on, Stored) {
  const fs::path copy = node.dir / "copy.db";
  Writers writers(node);
  writers.await_more();
  ask("Backup", {{"path", copy}});
  BOOST_TEST(upgrade_to_rebuilt(node, "store") == 1);
  writers.await_more();
  writers.threads.clear();
  BOOST_TEST(contains(thrown_by([&] { ask("Backup", {{"path", copy}}); }), "File exists"));
  node(launch_on(copy, "copy"));
  for (std::size_t i = 0; i < 4; ++i) {
    BOOST_TEST(writers.ended_by[i] == "(nothing thrown)");
    expect_whole_batches(node, "copy", i, 10);
    expect_whole_batches(node, "store", i, writers.acknowledged[i]);
  }
}

BOOST_AUTO_TEST_CASE(a_store_whose_files_are_deleted_refuses_writes_and_can_still_be_saved) {
  for (const Words& suffixes : {Words{"", "-wal", "-shm"}, {""}, {"-wal"}}) {
    Stored store;
    store.put("a", 1);
    for (const std::string& suffix : suffixes) fs::remove(store.file.string() + suffix);
    BOOST_TEST(
        contains(thrown_by([&] { store.put("b", 2); }), "store_failed: " + store.file.string() + " or its -wal"));
    rebuild(store.node, "store");
    BOOST_TEST(contains(store.node.respond("upgrade store").dump(), "deleted or replaced"));
    BOOST_TEST(store.get("a") == 1);
    store.ask("Backup", {{"path", store.node.dir / "saved.db"}});
    BOOST_TEST(contains(store.node.error("stop store"), "deleted or replaced"));
    store.node(launch_on(store.node.dir / "saved.db"));
    BOOST_TEST(store.node("call store Scan")["entries"] == Json::parse(R"([{"key": "a", "value": 1}])"));
  }
}

BOOST_FIXTURE_TEST_CASE(a_file_that_takes_the_stores_name_gets_none_of_its_writes, Stored) {
  put("k", "backed up");
  ask("Backup", {{"path", node.dir / "copy.db"}});
  put("k", "later");
  fs::rename(node.dir / "copy.db", file);
  BOOST_TEST(contains(thrown_by([&] { put("k", "lost"); }), "deleted or replaced"));
  node.error("stop store");
  node(launch_on(file));
  BOOST_TEST(get("k") == "backed up");
}

BOOST_FIXTURE_TEST_CASE(a_file_that_is_overwritten_is_told_from_one_that_another_program_checkpoints,
                        WithStore<NodeProcess>) {
  ask("Backup", {{"path", node.dir / "copy.db"}});
  for (const char* mode : {"PASSIVE", "TRUNCATE"}) {
    put(mode, std::string(20'000, 'x'));
    Outsider{file}(("SELECT count(*) FROM entries; PRAGMA wal_checkpoint("s + mode + ")").c_str());
    put("k", mode);
  }
  run_program({"touch", file});
  put("k", "touched");
  write_text(file, read_text(node.dir / "copy.db"));
  BOOST_TEST(contains(thrown_by([&] { put("k", "lost"); }), "has been overwritten"));
  BOOST_TEST(contains(thrown_by([&] { ask("Backup", {{"path", node.dir / "mixed.db"}}); }), "has been overwritten"));
}

BOOST_AUTO_TEST_CASE(either_file_is_seen_to_be_overwritten_also_after_a_crash) {
  for (const std::string suffix : {"", "-wal"}) {
    WithStore<NodeProcess> store;
    store.put("a", 1);
    store.node.process().signal(SIGKILL);
    store.node.process().wait();
    store.node.start();
    store.node(launch_on(store.file));
    store.put("b", 2);
    write_text(store.file.string() + suffix, "");
    BOOST_TEST(contains(thrown_by([&] { store.put("c", 3); }), "has been overwritten"));
  }
}

BOOST_AUTO_TEST_CASE(a_store_that_cannot_write_does_not_start) {
  for (const std::string suffix : {"", "-wal", "-shm"}) {
    WithStore<NodeProcess> store;
    store.put("k", 1);
    store.node.process().signal(SIGKILL);  // which leaves all three files
    store.node.process().wait();
    fs::permissions(store.file.string() + suffix, fs::perms::owner_read);
    store.node.configure("[[service]]\nmodule = 'store'\nconfig.path = 'game.db'");
    Words run{build_dir() / "bin/molt", "run", store.node.file()};
    if (geteuid() == 0) run.insert(run.begin(), {"setpriv", "--bounding-set", "-dac_override"});
    const Ran ran = run_program(run);
    BOOST_TEST((ran.status == 1 && contains(ran.err, "store_failed") && contains(ran.err, "only")), ran.err);
  }
}

BOOST_AUTO_TEST_CASE(a_name_that_is_special_to_sqlite_is_refused_unless_it_is_a_stores_file) {
  NodeProcess node;
  for (const char* name : {":memory:", "file::memory:?cache=shared"})
    BOOST_TEST(contains(node.error(launch_on(name)), "a store is always a file"));
  node(launch_on("./:memory:"));
  node(R"(call store Put {"key": "k", "value": 1})");
  node("stop store");
  node(launch_on(":memory:"));
  BOOST_TEST(node(R"(call store Get {"key": "k"})") == 1);
}

BOOST_FIXTURE_TEST_CASE(the_deepest_value_can_be_scanned_and_carried_through_an_upgrade, WithStore<NodeProcess>) {
  const Json deepest = Json::parse(std::string(128, '[') + std::string(128, ']'));
  put("k", deepest);
  BOOST_TEST((node("call store Scan")["entries"][0]["value"] == deepest));
  BOOST_TEST(contains(thrown_by([&] { put("k", Json::array({deepest})); }), "nests more than 128"));
  node("launch datacenter --name dc");
  node(call_of("dc", "Set", {{"key", "k"}, {"value", deepest}}));
  BOOST_TEST(upgrade_to_rebuilt(node, "datacenter") == 1);
  BOOST_TEST((node("state dc")["values"]["k"] == deepest));
}

BOOST_AUTO_TEST_SUITE_END()
