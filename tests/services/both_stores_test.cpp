// What `store` and `postgres_store` must do alike.
#include <csignal>
#include <string>
#include <tuple>

#include "services/stores.hpp"

BOOST_AUTO_TEST_SUITE(both_stores_test)
using namespace molt::test;

using Stores = std::tuple<WithStore<TestNode>, WithPostgres<TestNode>>;
using StoreProcesses = std::tuple<WithStore<NodeProcess>, WithPostgres<NodeProcess>>;

BOOST_AUTO_TEST_CASE_TEMPLATE(values_outlast_an_upgrade_and_a_restart, Store, Stores) {
  Store store;
  const Json value = Json::parse(R"({"damage": 3, "dropped_since": [null, true, -1.5]})");
  const Words keys{"", "'; DROP TABLE entries; --", std::string("a\0b", 3), "a"};
  for (const std::string& key : keys) store.put(key, key);
  store.put("old", value);
  BOOST_TEST(upgrade_to_rebuilt(store.node, Store::module) == 1);
  BOOST_TEST(store.get("old") == value);
  store.node("stop store");
  store.launch();
  for (const std::string& key : keys) BOOST_TEST(store.get(key) == key);

  store.node("launch services_user --name user");
  BOOST_TEST(store.node(R"(call user Load {"key": "old"})") ==
             Json::parse(R"({"damage":3,"title":"untitled","tags":[]})"));
  BOOST_TEST(store.ask("Delete", {{"key", "old"}}) == true);
  BOOST_TEST(store.ask("Delete", {{"key", "old"}}) == false);
  BOOST_TEST(store.get("old").is_null());
  BOOST_TEST(contains(thrown_by([&] { store.put(std::string(4097, 'k'), 1); }), "too_large"));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(swaps_and_batches_happen_whole_or_not_at_all, Store, Stores) {
  Store store;
  BOOST_TEST(store.ask("CompareAndSwap", {{"key", "a"}, {"value", 1}}) == true);
  BOOST_TEST(store.ask("CompareAndSwap", {{"key", "a"}, {"value", 2}}) == false);
  BOOST_TEST(store.ask("CompareAndSwap", {{"key", "a"}, {"expected", 1}, {"value", 3}}) == true);
  Json batch = Json::parse(R"({"writes": [{"key": "a"}, {"key": "b", "value": 3}],
                               "expected": [{"key": "b"}, {"key": "a", "value": 1}]})");
  BOOST_TEST(store.ask("Batch", batch) == false);
  BOOST_TEST(store.get("b").is_null());
  batch["expected"][1]["value"] = 3;
  BOOST_TEST(store.ask("Batch", batch) == true);
  BOOST_TEST(store.get("a").is_null());
  BOOST_TEST(store.get("b") == 3);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_scan_pages_through_a_prefix, Store, Stores) {
  Store store;
  for (const char* key : {"p", "p%", "p/1", "p/2", "p/3", "p/é", "p0", "q"}) store.put(key, key);
  const Json first = store.ask("Scan", {{"prefix", "p/"}, {"limit", 2}});
  BOOST_TEST(first == Json::parse(R"({"entries": [{"key": "p/1", "value": "p/1"}, {"key": "p/2", "value": "p/2"}],
                                      "next": "p/2"})"));
  const Json second = store.ask("Scan", {{"prefix", "p/"}, {"limit", 2}, {"after", first["next"]}});
  BOOST_TEST(second["entries"][1]["key"] == "p/é");
  BOOST_TEST(second["next"].is_null());
  BOOST_TEST(store.ask("Scan", {{"prefix", "p%"}})["entries"].size() == 1U);
  BOOST_TEST(store.node("call store Scan")["entries"].size() == 8U);
  BOOST_TEST(contains(store.node.error(R"(call store Scan {"limit": 0})"), "from 1 to 10000"));

  for (const char* key : {"big1", "big2"}) store.put(key, std::string(600'000, 'x'));
  BOOST_TEST(store.ask("Scan", {{"prefix", "big"}})["next"] == "big1");
}

BOOST_AUTO_TEST_CASE_TEMPLATE(concurrent_requests_share_commits_and_keep_their_order, Store, Stores) {
  Store store;
  store.node("launch services_user --name user");
  const Json read = store.node(R"(call user Burst {"count": 1000})");
  BOOST_REQUIRE(read.size() == 1000U);
  for (int i = 0; i < 1000; ++i) BOOST_REQUIRE(read[i] == i);
  BOOST_TEST(metric_of(store.node, "store_operations_total") == 2000);
  BOOST_TEST(metric_of(store.node, "store_transactions_total") < 1000);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(random_requests_with_keys_of_any_bytes_are_answered_as_by_a_map, Store, Stores) {
  Store store;
  store.node("launch store_user --name user");
  BOOST_TEST(store.node(R"(call user CompareWithMap {"rounds": 15, "at_once": 100} --timeout 60s)") == 1500);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_swap_finds_its_value_in_another_encoding, Store, Stores) {
  Store store;
  store.node("launch store_user --name user");
  store.node(R"(call user PutUnsorted {"key": "k"})");
  BOOST_TEST(store.ask("CompareAndSwap", {{"key", "k"}, {"expected", {{"a", -33}, {"b", 201}}}}) == false);
  BOOST_TEST(store.ask("CompareAndSwap", {{"key", "k"}, {"expected", {{"a", -33.0}, {"b", 200}}}}) == false);
  BOOST_TEST(store.ask("CompareAndSwap", {{"key", "k"}, {"expected", {{"a", -33}, {"b", 200}}}}) == true);
  BOOST_TEST(store.get("k").is_null());
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_page_has_one_entry_however_large, Store, Stores) {
  Store store;
  store.node("launch store_user --name user");
  store.node(R"(call user Fill {"count": 2, "bytes": 1100000})");
  const Json first = store.node("call store Scan");
  BOOST_TEST(first["entries"].size() == 1U);
  BOOST_TEST(first["next"] == "0");
  const Json last = store.ask("Scan", {{"after", "0"}});
  BOOST_TEST(last["entries"].at(0)["value"].template get<std::string>().size() == 1'100'000U);
  BOOST_TEST(last["next"].is_null());
}

BOOST_AUTO_TEST_CASE_TEMPLATE(acknowledged_writes_outlast_an_upgrade_and_kill_9, Store, StoreProcesses) {
  Store store;
  Writers writers(store.node);
  writers.await_more();
  BOOST_TEST(upgrade_to_rebuilt(store.node, Store::module) == 1);
  writers.await_more();
  store.node.process().signal(SIGKILL);
  BOOST_TEST(store.node.process().wait() == -SIGKILL);
  writers.threads.clear();
  store.node.start();
  store.launch();
  for (std::size_t i = 0; i < 4; ++i) expect_whole_batches(store.node, "store", i, writers.acknowledged[i]);
}

BOOST_AUTO_TEST_SUITE_END()
