// What the release has stored opens whole today.
#include "release.hpp"

BOOST_AUTO_TEST_SUITE(released_data_test)
using namespace molt::test;

Json all_entries(const Deployment& node, const std::string& prefix = {}) {
  Json entries = Json::array();
  Json scan{{"prefix", prefix}, {"limit", 200}};
  do {
    const Json page = node("call store Scan " + scan.dump());
    entries.insert(entries.end(), page["entries"].begin(), page["entries"].end());
    scan["after"] = page["next"];
  } while (!scan["after"].is_null());
  return entries;
}

void fill_store(const Deployment& node) {
  Json writes = Json::parse(R"([{"key": "molt/head/0", "value": "a key that entities would like"},
      {"key": "kinds é", "value": [null, true, -1, 18446744073709551615, 0.5, "", {"a": {"b": []}}]}])");
  writes.push_back({{"key", std::string(4096, 'k')}, {"value", std::string(300'000, 'v')}});
  for (int number = 0; number < 500; ++number)
    writes.push_back({{"key", fmt::format("n/{}", number)}, {"value", number}});
  BOOST_TEST(node("call store Batch " + Json{{"writes", writes}}.dump()) == true);
  node(R"(call store Delete {"key": "n/7"})");
}

BOOST_AUTO_TEST_CASE(a_store_opens_whole_after_a_stop_or_a_crash_and_so_does_its_backup) {
  for (const int signal : {SIGTERM, SIGKILL}) {
    Deployment node(bare_node + service_entry("store", "store"));
    node.start(released_molt);
    fill_store(node);
    const Json stored = all_entries(node);
    BOOST_TEST(stored.size() == 502U);
    node(R"(call store Backup {"path": "backup.db"})");
    node.end(signal);
    BOOST_TEST(fs::exists(node.dir / "conf/store.db-wal") == (signal == SIGKILL));

    node.start(todays_molt);
    BOOST_TEST((all_entries(node) == stored));
    node.end(SIGTERM);
    write_text(node.file, bare_node + service_entry("store", "store", "config.path = 'backup.db'"));
    node.start(todays_molt);
    BOOST_TEST((all_entries(node) == stored));
  }
}

BOOST_AUTO_TEST_CASE(entities_move_into_a_released_store_and_leave_its_keys_alone) {
  Deployment node(bare_node + service_entry("store", "store"));
  node.start(released_molt);
  fill_store(node);
  const Json stored = all_entries(node);
  node.end(SIGTERM);

  write_text(node.file, read_text(node.file) + "[[entity]]\nmodule = 'counter'\n");
  node.start(todays_molt);
  BOOST_TEST(node("call counter/key Add") == 1);
  const Json now = all_entries(node);
  BOOST_TEST(now.size() > stored.size());
  for (const Json& entry : stored) BOOST_TEST((std::find(now.begin(), now.end(), entry) != now.end()), entry["key"]);
}

BOOST_AUTO_TEST_CASE(the_cluster_s_values_outlast_the_release_that_set_them) {
  const NatsServer nats;
  Deployment node(fmt::format("{}[cluster]\nservers = [{}]\n{}", bare_node, nats.url(), with_datacenter));
  const auto once_joined = [&](const std::string& command) {
    Json outcome;
    eventually([&] { return (outcome = node.respond(command))["ok"] == true; });
    return outcome["result"];
  };
  node.start(released_molt);
  once_joined(R"(call dc Set {"key": "season é.*", "value": {"number": 3}})");
  once_joined(R"(call dc Set {"key": "gone", "value": 1})");
  once_joined(R"(call dc Set {"key": "gone"})");
  node.end(SIGTERM);
  node.start(todays_molt);
  BOOST_TEST(once_joined(R"(call dc Get {"key": "season é.*"})") == Json({{"number", 3}}));
  BOOST_TEST(once_joined(R"(call dc Get {"key": "gone"})").is_null());
}

BOOST_AUTO_TEST_SUITE_END()
