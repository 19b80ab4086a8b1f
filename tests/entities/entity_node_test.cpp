// Entities in a real node, on SQLite: its file, its commands, its start and its end.
#include <sys/resource.h>

#include <csignal>

#include "net/peers.hpp"
#include "rig.hpp"

BOOST_AUTO_TEST_SUITE(entity_node_test)
using namespace molt::test;

namespace {

Words keys_in(const Json& result) {
  Words keys;
  for (const Json& row : result["entities"]) keys.push_back(row["key"]);
  return keys;
}

void await_end(NodeFolder& node, const std::string& key) {
  eventually([&] { return node.respond("stat vault/" + key)["ok"] == false; });
}

}  // namespace

BOOST_AUTO_TEST_CASE(it_needs_no_set_up_and_a_shutdown_saves_what_is_unsaved) {
  NodeProcess node("[[entity]]\nmodule = 'counter'\nsave = '1h'\n");
  BOOST_TEST(node.ctl({"call", "counter/a b@c", "Add", R"({"amount": 5})"}).out == "5\n");
  node("shutdown");
  BOOST_TEST(node.process().wait() == 0);
  BOOST_TEST(fs::exists(node.dir / "store.db"));
  node.start();
  BOOST_TEST(node("state 'counter/a b@c'") == Json({{"sum", 5}}));
  BOOST_TEST(node("entities counter")["live"] == 0);
  BOOST_TEST(node("apply")["changes"].empty());
}

BOOST_AUTO_TEST_CASE(the_file_is_checked) {
  TestNode node;
  const auto verdict = [&](const std::string& toml) {
    node.configure(toml);
    const Ran ran = run_molt({"check", node.file()});
    return ran.out + ran.err;
  };
  const std::string counter = "[[entity]]\nmodule = 'counter'\n";
  BOOST_TEST(contains(verdict(counter + "idle = 'Never'\nsave = 'ALWAYS'"), "1 kind of entity"));
  BOOST_TEST(contains(verdict(counter + "idle = 'soon'"), R"(expected "never", or a duration)"));
  BOOST_TEST(contains(verdict(counter + "save = '0s'"), R"(expected "always", or a duration above zero)"));
  BOOST_TEST(contains(verdict(counter + "name = 'a/b'"), "use 1 to 64 letters"));
  BOOST_TEST(contains(verdict(counter + counter), "already named 'counter'"));
  BOOST_TEST(contains(verdict(counter + "config.colour = 1"), "colour"));
  BOOST_TEST(contains(verdict("entity_store = 'db'\n" + counter), "no [[service]] is named 'db'"));
  BOOST_TEST(contains(verdict(counter + "[[service]]\nmodule = 'counter'\nname = 'counter/a'"), "has the name of one"));
  BOOST_TEST(contains(verdict("max_message = '1MiB'\n" + counter), "entities need at least 2MiB"));
  BOOST_TEST(contains(verdict("max_message = '100MiB'\n" + counter), "mailbox_bytes of at least max_message"));
  BOOST_TEST(contains(verdict("[entity]\nmodule = 'counter'"), "with two brackets"));
  BOOST_TEST(contains(node.error("entities counter"), "this node has no [[entity]]"));
}

BOOST_AUTO_TEST_CASE(commands_show_erase_and_retry) {
  const TempDir data;
  TestNode node(with_vaults(data.path()), {vault_build("first")});
  node(R"(call vault/bob Do {"verb": "refuse", "number": 1})");
  node(R"(call vault/ann Pay {"to": "bob", "gold": 5})");
  node(R"(call vault/ann Pay {"to": "al", "due": 4000000000000000000})");
  node("call vault/reader Read");
  eventually([&] { return node("posts")["failed"] == 1; });
  BOOST_TEST(node("posts")["posts"][0]["due"] == "2096-10-02T07:06:40Z");
  const Json failed = node("posts --failed")["posts"][0];
  BOOST_TEST((failed["from"] == "vault/ann" && failed["message"] == "Credit" && failed["body"]["gold"] == 5));
  BOOST_TEST(failed["error"] == "closed: no credit today");
  node(R"(call vault/bob Do {"verb": "refuse"})");
  BOOST_TEST(node("posts --retry")["retried"] == 1);
  eventually([&] { return node("call vault/bob Read")["gold"] == 5; });

  node("stop vault/ann");
  BOOST_TEST(node("state vault/ann")["books"]["gold"] == -6);
  BOOST_TEST(keys_in(node("entities vault")) == (Words{"ann", "bob", "reader"}));
  BOOST_TEST(node("entities vault --prefix a")["entities"][0]["live"] == false);
  BOOST_TEST(contains(node.error("entities valut"), "vault"));
  BOOST_TEST(contains(node.error("call vault/new Ad"), "vault/new has no handler for 'Ad'"));

  BOOST_TEST(node("erase vault/bob") == "erased vault/bob");
  BOOST_TEST(node("erase vault/bob") == "vault/bob had nothing stored");
  BOOST_TEST(contains(node.error("state vault/bob"), "has nothing stored"));
  BOOST_TEST(node("entities vault")["stored"] == 1);
  BOOST_TEST(node("call vault/bob Add") == 1);
}

BOOST_AUTO_TEST_CASE(stat_and_the_metrics_go_by_kind_and_never_by_key) {
  const TempDir data;
  const int port = free_port();
  TestNode node(fmt::format("[metrics]\nlisten = '127.0.0.1:{}'\n", port) + with_vaults(data.path()),
                {vault_build("first")});
  for (const char* key : {"secret1", "secret2"}) {
    node(fmt::format(R"(call vault/{} Do {{"verb": "count"}})", key));
    node(fmt::format("call vault/{} Add", key));
  }
  const Json stat = node("stat");
  BOOST_TEST(stat["node"]["entities"]["vault"] == 2);
  BOOST_TEST(stat["services"].back()["name"] == "vault/*");
  const std::string top = run_molt({"top", "--config", node.file()}).out;
  BOOST_TEST(contains(top, "2 vault/*"));
  Peer scraper(port);
  scraper.send("GET /metrics HTTP/1.0\r\n\r\n");
  const std::string page = scraper.read();
  for (const char* line : {"molt_entities_live{kind=\"vault\"} 2", "molt_entities_stored{kind=\"vault\"} 2",
                           "vault_counted_total{module=\"vault\",service=\"vault\"} 2"})
    BOOST_TEST(contains(page, line));
  BOOST_TEST(!contains(page + top + stat.dump(), "secret"));
  BOOST_TEST(contains(node("list").dump(), "vault/secret1"));
}

BOOST_AUTO_TEST_CASE(a_socket_is_handed_to_an_entity_and_keeps_it_live) {
  const TempDir data;
  const int port = free_port();
  TestNode node(with_vaults(data.path(), "idle = '20ms'"), {vault_build("first")});
  node("launch vault --name door");
  node(fmt::format(R"(call door Do {{"verb": "listen", "text": "127.0.0.1:{}"}})", port));
  Peer client(port);
  eventually([&] { return !node("state door")["books"]["notes"].empty(); });
  node(fmt::format(R"(call door Do {{"verb": "hand_over", "text": "vault/a", "number": {}}})",
                   node("state door")["books"]["notes"][0].get<std::string>()));
  node("call vault/b Read");
  await_end(node, "b");
  client.send("x");
  BOOST_TEST(client.read(7) == "a has 1");
  client.send("x");
  client.half_close();
  BOOST_TEST(client.read() == "a has 2", "its last reply waits for the store, and the close for that");
  await_end(node, "a");
}

BOOST_AUTO_TEST_CASE(a_build_that_would_lose_a_stored_field_neither_starts_nor_reloads) {
  NodeProcess node("[[entity]]\nmodule = 'vault'\n", {vault_build("grown")});
  node("call vault/a Read");
  node.install(vault_build("first"));
  BOOST_TEST(contains(node.error("reload vault"), "what its live entities will store: the build would lose gems"));
  node(R"(call vault/a Do {"verb": "gems", "number": 3})");
  BOOST_TEST(contains(node.error("reload vault"), "what is stored: the build would lose gems"));
  node("shutdown");
  BOOST_TEST(node.process().wait() == 0);
  const Ran refused = run_molt({"run", node.file()});
  BOOST_TEST(refused.status == 1);
  BOOST_TEST(contains(refused.err, "vault does not fit what is stored: the build would lose gems"));
}

BOOST_AUTO_TEST_CASE(what_a_failed_trial_has_stored_goes_back_too) {
  for (const std::string build : {"grown", "migrating"}) {
    NodeProcess node("[[entity]]\nmodule = 'vault'\n", {vault_build("first")});
    node("call vault/live Add");
    node.install(vault_build(build));
    node("upgrade vault --trial 1h");
    for (const char* key : {"live", "ended"}) node(fmt::format(R"(call vault/{} Add {{"gold": 10}})", key));
    node("stop vault/ended");
    BOOST_TEST(contains(node.error(R"(call vault/live Do {"verb": "crash"})"), "crashed"));
    BOOST_TEST(node("call vault/live Add") == 12);
    node.process().signal(SIGKILL);
    node.process().wait();
    node.start();
    BOOST_TEST(node("call vault/live Add") == 13);
    BOOST_TEST(node("call vault/ended Add") == 11);
    BOOST_TEST(node("state vault/ended")["books"]["gold"] == 11);
  }
}

BOOST_AUTO_TEST_CASE(after_a_trial_has_passed_its_fields_are_kept) {
  const TempDir data;
  TestNode node(with_vaults(data.path()), {vault_build("first")});
  node.install(vault_build("grown"));
  node("upgrade vault --trial 1h");
  node(R"(call vault/a Do {"verb": "gems", "number": 3})");
  node("promote vault");
  node("stop vault/a");
  node.install(vault_build("first"));
  BOOST_TEST(contains(node.error("upgrade vault"), "--drop gems"));
}

BOOST_AUTO_TEST_CASE(a_crash_costs_an_isolated_entity_one_post) {
  const TempDir data;
  TestNode node("[[module]]\nname = 'vault'\nisolate = true\n" + with_vaults(data.path()), {vault_build("first")});
  node(R"(call vault/a Pay {"to": "b", "delay": "300ms"})");
  node(R"(call vault/a Do {"verb": "post", "text": "crash vault/b", "number": 1})");
  node(R"(call vault/a Pay {"to": "b"})");
  eventually([&] { return node("posts")["pending"] == 0; });
  BOOST_TEST(contains(node("posts --failed")["posts"][0]["error"].get<std::string>(), "crashed"));
  BOOST_TEST(node("posts")["failed"] == 1);
  BOOST_TEST(node("call vault/b Read")["gold"] == 2);
}

BOOST_AUTO_TEST_CASE(nothing_is_acknowledged_while_the_store_is_gone_or_has_lost_its_file) {
  const TempDir data;
  TestNode node(with_vaults(data.path()), {vault_build("first")});
  node("call vault/a Add");
  node("stop store");
  node("send vault/b Add");
  node.await_log("entities cannot load from the store 'store': no_service");
  BOOST_TEST(contains(node.error("call vault/b Read --timeout 1ms"), "there is no service 'store'"));
  BOOST_TEST(contains(node.error("call vault/a Add --timeout 50ms"), "vault/a is waiting to be saved in the store"));
  node("apply");
  BOOST_TEST(node("call vault/a Add") == 3);

  fs::remove(data / "store.db");
  BOOST_TEST(contains(node.error("call vault/a Add --timeout 500ms"), "timeout"));
  node.await_log("entities cannot save to the store 'store': store_failed");
}

BOOST_AUTO_TEST_CASE(with_a_full_disk_effects_wait_until_there_is_room) {
  NodeProcess node("[[entity]]\nmodule = 'vault'\n", {vault_build("first")});
  node("call vault/a Add");
  const auto limit_files = [&](rlim_t size) {
    const rlimit limit{size, RLIM_INFINITY};
    BOOST_TEST_REQUIRE(prlimit(node.process().pid(), RLIMIT_FSIZE, &limit, nullptr) == 0);
  };
  limit_files(1);
  node(R"(send vault/a Pay {"to": "b"})");
  eventually([&] { return bool(contains(node.error("call vault/a Read --timeout 20ms"), "store_full")); });
  BOOST_TEST(node("call vault/b Read")["gold"] == 0);
  limit_files(RLIM_INFINITY);
  eventually([&] { return node("call vault/b Read")["gold"] == 1; });
}

BOOST_AUTO_TEST_CASE(a_request_hears_why_its_instance_did_not_start_however_soon_that_fails) {
  const TempDir data;
  const int port = free_port();
  TestNode node(fmt::format("[metrics]\nlisten = '127.0.0.1:{}'\n", port) +
                    with_vaults(data.path(), "config.fails_to_start = true"),
                {vault_build("first")});
  // Copying it into the mailbox takes longer than the start does.
  const std::string call = fmt::format(R"(call vault/a Do {{"text": "{}"}})", std::string(2 << 20, 'x'));
  constexpr std::size_t calls = 8;
  for (std::size_t i = 0; i < calls; ++i)
    BOOST_TEST(node.error(call) == "no_start: vault/a failed to start: as configured");
  Peer scraper(port);
  scraper.send("GET /metrics HTTP/1.0\r\n\r\n");
  BOOST_TEST(contains(scraper.read(), fmt::format("molt_entity_loads_total{{kind=\"vault\"}} {}\n", calls)));
}

BOOST_AUTO_TEST_CASE(a_lone_node_has_the_clusters_datacenter) {
  TestNode node("[[service]]\nmodule = 'cluster_datacenter'\nname = 'shared'\n");
  node(R"(call shared Set {"key": "motd", "value": "hello"})");
  BOOST_TEST(node(R"(call shared Get {"key": "motd"})") == "hello");
}

BOOST_AUTO_TEST_CASE(a_lone_nodes_shared_values_have_a_limit) {
  TestNode node("max_message = '8KiB'\n[[service]]\nmodule = 'cluster_datacenter'\nname = 'shared'\n");
  const auto set = [&](int key, const Json& value) {
    return node.error("call shared Set " + Json{{"key", std::to_string(key)}, {"value", value}}.dump());
  };
  const std::string value(8000, 'v');
  for (int key = 0; key < 16; ++key) BOOST_TEST(set(key, value) == "(it succeeded)");
  BOOST_TEST(contains(set(16, value), "the values may take 131072 bytes"));
  BOOST_TEST(set(0, value) == "(it succeeded)");
  set(0, nullptr);
  BOOST_TEST(set(16, value) == "(it succeeded)");
}

BOOST_AUTO_TEST_SUITE_END()
