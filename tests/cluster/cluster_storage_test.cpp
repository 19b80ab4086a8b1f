// What JetStream loses, refuses and runs out of.
#include "cluster/key_store.hpp"
#include "cluster/wire.hpp"
#include "rig.hpp"

BOOST_AUTO_TEST_SUITE(cluster_storage_test)
using namespace molt::test;
namespace cluster = molt::host::cluster;
using molt::host::nanos;

/// An operator's client.
struct Manager {
  explicit Manager(const NatsServer& nats) : dialer({.servers = {fmt::format("127.0.0.1:{}", nats.port)}}, "manager") {}

  Json publish(const std::string& subject, const std::string& body) {
    jetstream.connect();
    return jetstream.request(subject, body, {}, cluster::steady_now() + nanos(patience));
  }
  Json operator()(const std::string& verb, const std::string& bucket, const Json& body = {}) {
    return publish(fmt::format("$JS.API.STREAM.{}.KV_molt_{}_molt", verb, bucket), body.is_null() ? "" : body.dump());
  }
  /// As another program would, or the first release.
  void make(const std::string& bucket, Json config = Json::object()) {
    config.update({{"name", "KV_molt_" + bucket + "_molt"},
                   {"subjects", {"$KV.molt_" + bucket + "_molt.>"}},
                   {"max_msgs_per_subject", 1},
                   {"discard", "new"}});
    BOOST_REQUIRE(!(*this)("CREATE", bucket, config).contains("error"));
  }

  cluster::Dialer dialer;
  cluster::JetStream jetstream{dialer};
};

std::string set(const std::string& key, const Json& value) {
  return "call dc Set " + Json{{"key", key}, {"value", value}}.dump();
}

/// It waits for the node to have its server back.
Json get(NodeFolder& node, const std::string& key) {
  Json outcome;
  eventually([&] { return (outcome = node.respond("call dc Get " + Json{{"key", key}}.dump()))["ok"] == true; });
  return outcome["result"];
}

const std::string claim_boss = R"(call e Do {"verb": "claim", "what": "boss"})";

void lose_storage(NatsServer& nats) {
  nats.kill();
  fs::remove_all(nats.dir / "jetstream");
  nats.start();
}

BOOST_AUTO_TEST_CASE(a_delete_and_a_released_name_outlast_a_killed_server) {
  TwoNodes two("name_lease = '1h'\n" + with_datacenter);
  auto& [nats, a, b] = two;
  order(a, "claim", "other");
  a(set("keep", 0));
  for (int i = 0; i < 2; ++i) {
    order(a, "claim", "boss");
    order(a, "leave", "boss");
    a(set("gone", 1));
    a(set("gone", nullptr));
  }
  order(a, "claim", "later");  // which waits behind the release
  nats.kill();
  nats.start();
  BOOST_TEST(get(b, "keep") == 0);
  BOOST_TEST(get(b, "gone").is_null());
  BOOST_TEST(order(b, "claim", "boss")["holder"] == b("stat e")["address"]);
}

BOOST_AUTO_TEST_CASE(a_delete_is_done_or_says_why_it_is_not) {
  TwoNodes two(with_datacenter);
  Manager manager(two.nats);
  manager.make("values", {{"deny_delete", true}});
  for (const char* key : {"k", "stays"}) two.a(set(key, 1));
  two.a(set("k", nullptr));
  BOOST_TEST(get(two.b, "k").is_null());
  Json config = manager("INFO", "values")["config"];
  config["sealed"] = true;
  BOOST_REQUIRE(!manager("UPDATE", "values", config).contains("error"));
  BOOST_TEST(contains(two.a.error(set("stays", nullptr)), "sealed"));
}

BOOST_AUTO_TEST_CASE(old_markers_of_deleted_keys_are_removed) {
  const NatsServer nats;
  Manager manager(nats);
  cluster::KeyStore store(manager.dialer, [] { return ""; }, 0);
  store.set_deadline(molt::host::never);
  const std::uint64_t revision = store.put({"values"}, "k", "v", std::nullopt);
  store.erase({"values"}, "k", revision + 1);
  BOOST_TEST(store.get({"values"}, "k").value == "v");
  store.erase({"values"}, "k", revision);
  BOOST_TEST(store.get({"values"}, "k").revision == 0U);
}

BOOST_AUTO_TEST_CASE(both_codes_for_a_lost_compare_and_set_are_known) {
  for (const int code : {10071, 10164})
    BOOST_TEST((cluster::JetStream::outcome_of({{"error", {{"err_code", code}}}}) ==
                cluster::JetStream::Outcome::wrong_revision));
}

void fill_and_claim(NodeFolder& node) {
  const std::string large(100'000, 'x');
  eventually([&] { return node.respond(set("0", large))["ok"] == true; });
  int stored = 1;
  std::string outcome;
  eventually([&] {
    outcome = node.error(set(std::to_string(stored), large));
    return (outcome == "(it succeeded)" && ++stored == 30) || outcome.starts_with("refused");
  });
  BOOST_TEST(contains(outcome, "refused: JetStream is nearly full"));
  BOOST_TEST(stored > 12);
  eventually([&] {
    return node.respond(claim_boss).value("/result/holder"_json_pointer, Json()) == node("stat e")["address"];
  });
  BOOST_TEST((get(node, "0") == large));
  node(set("1", large));  // which takes no more room
  node(set("0", nullptr));
  node(set("more", std::string(90'000, 'x')));
}

BOOST_AUTO_TEST_CASE(a_full_datacenter_leaves_room_for_names_and_can_be_emptied) {
  const TempDir files;
  const auto small = [&](const char* name) {
    return fmt::format("jetstream {{ store_dir: '{}', max_file_store: 2MB }}\n", (files / name).string());
  };
  {
    const NatsServer nats(small("alone"));
    TestNode a(member("a", nats.url(), with_datacenter));
    fill_and_claim(a);
  }
  const std::array routes{free_port(), free_port(), free_port()};
  const std::array<NatsServer, 3> servers{NatsServer(small("0") + routes_to(routes, routes[0])),
                                          NatsServer(small("1") + routes_to(routes, routes[1])),
                                          NatsServer(small("2") + routes_to(routes, routes[2]))};
  TestNode a(member("a", servers[0].url(), "replicas = 3\n" + with_datacenter));
  fill_and_claim(a);
}

BOOST_AUTO_TEST_CASE(a_delete_makes_room_on_a_server_that_is_full) {
  const TempDir files;
  const NatsServer nats(fmt::format("jetstream {{ store_dir: '{}', max_file_store: 1MB }}", files.path().string()));
  Manager manager(nats);
  manager.make("values");
  const std::string large = molt::Value::of(std::string(300'000, 'x')).encoded();
  for (const char* key : {"a", "b", "c", "d"}) manager.publish("$KV.molt_values_molt."s + key, large);
  BOOST_REQUIRE(manager.publish("$KV.molt_values_molt.e", large).contains("error"));
  TestNode a(member("a", nats.url(), with_datacenter));
  BOOST_TEST(get(a, "a").is_string());
  a(set("a", nullptr));
  BOOST_TEST(get(a, "a").is_null());
}

BOOST_AUTO_TEST_CASE(names_in_a_bucket_of_the_first_release_stay_held) {
  TwoNodes two;
  Manager manager(two.nats);
  manager.make("names");
  manager.make("leases_15000");
  manager.publish("$KV.molt_leases_15000_molt.abc-1", "old");
  const Json entry{{"holder", ":abc.2"}, {"lease", 1}, {"lease_ms", 15'000}};
  manager.publish("$KV.molt_names_molt.boss",
                  molt::host::encode_json(entry, {.kind = "any"}, molt::host::Source::command));
  BOOST_TEST(two.a(claim_boss) == Json({{"holder", ":abc.2"}, {"revision", 1}}));
  BOOST_TEST(order(two.a, "claim", "other")["holder"] == two.a("stat e")["address"]);
  BOOST_TEST(two.b(claim_boss)["holder"] == ":abc.2");
}

BOOST_AUTO_TEST_CASE(an_empty_bucket_of_the_first_release_is_not_taken_for_a_lost_one) {
  TwoNodes two;
  Manager(two.nats).make("names");
  BOOST_TEST(two.a(claim_boss)["revision"] < 10);
}

/// With so long a lease, the holder `a` learns of nothing that happens to it.
struct Held {
  void claim() {
    holder = a(claim_boss)["holder"];
    eventually([&] { return !order(b, "members", "boss").empty(); });
  }

  /// First with the two nodes linked, and then with the holder frozen, which to `b` is the same as cut off.
  void expect_no_second_holder() {
    eventually([&] {
      const Json winner = b.respond(claim_boss).value("/result/holder"_json_pointer, Json());
      BOOST_REQUIRE(winner.is_null() || winner == holder);
      return winner == holder;
    });
    a.process().signal(SIGSTOP);
    eventually([&] { return order(b, "members", "boss").empty(); });
    BOOST_TEST(contains(b.error(claim_boss), "their holders' leases have yet to run out"));
    a.process().signal(SIGCONT);
    BOOST_TEST(order(a, "holds", "boss") == true);
  }

  NatsServer nats;
  NodeProcess a{member("a", nats.url(), "name_lease = '1h'")};
  TestNode b{member("b", nats.url(), "name_lease = '1h'")};
  Json holder;
};

BOOST_FIXTURE_TEST_CASE(nobody_wins_a_name_while_the_holder_of_a_lost_one_may_count_on_it, Held) {
  claim();
  lose_storage(nats);
  expect_no_second_holder();
}

BOOST_FIXTURE_TEST_CASE(nor_when_the_server_comes_back_with_an_older_copy, Held) {
  order(a, "claim", "other");
  nats.kill();
  fs::copy(nats.dir / "jetstream", nats.dir / "copy", fs::copy_options::recursive);
  nats.start();
  for (const char* name : {"1", "2", "3", "4", "5", "6", "7", "8"})
    eventually(
        [&] { return a.respond(fmt::format(R"(call e Do {{"verb": "claim", "what": "{}"}})", name))["ok"] == true; });
  claim();
  nats.kill();
  fs::remove_all(nats.dir / "jetstream");
  fs::rename(nats.dir / "copy", nats.dir / "jetstream");
  nats.start();
  expect_no_second_holder();
}

BOOST_FIXTURE_TEST_CASE(nor_when_only_the_leases_are_lost, Held) {
  claim();
  BOOST_REQUIRE(Manager(nats)("DELETE", "leases_3600000")["success"] == true);
  BOOST_TEST(b(claim_boss)["holder"] == a("stat e")["address"]);
}

BOOST_AUTO_TEST_CASE(through_each_kind_of_loss_there_is_one_holder_at_a_time_and_revisions_rise) {
  TwoNodes two(short_lease);
  std::array<std::function<void()>, 3> losses{
      [&] { lose_storage(two.nats); }, [&] { Manager(two.nats)("DELETE", "names"); },
      [&] { Manager(two.nats)("DELETE", sanitized ? "leases_5000" : "leases_2000"); }};
  std::uint64_t revision = 0;
  const auto await_new_holder = [&] {
    eventually([&] {
      // Each wins only when it is asked to, so if the other holds the name now, it did when this one won.
      for (const auto& [one, other] : {std::pair(&two.a, &two.b), {&two.b, &two.a}}) {
        const Json outcome = one->respond(claim_boss);
        if (order(*one, "holds", "boss") == false) continue;
        BOOST_REQUIRE(order(*other, "holds", "boss") == false);
        BOOST_REQUIRE(outcome["ok"] == true);
        const std::uint64_t now = outcome["result"]["revision"];
        BOOST_REQUIRE(now >= revision);
        if (now > std::exchange(revision, now)) return true;
      }
      return false;
    });
    for (TestNode* node : {&two.a, &two.b}) eventually([&] { return node->respond(claim_boss)["ok"] == true; });
  };
  await_new_holder();
  for (const auto& lose : losses) {
    lose();
    await_new_holder();
  }
}

BOOST_AUTO_TEST_CASE(a_leader_that_is_cut_off_from_its_replicas_answers_no_get) {
  const std::array routes{free_port(), free_port(), free_port()};
  std::array<NatsServer, 3> servers{NatsServer(routes_to(routes, routes[0])), NatsServer(routes_to(routes, routes[1])),
                                    NatsServer(routes_to(routes, routes[2]))};
  const std::string more = "replicas = 3\n" + with_datacenter;
  TestNode first(member("a", servers[0].url(), more));
  eventually([&] { return first.respond(set("k", 7))["ok"] == true; });
  const Json leader = Manager(servers[0])("INFO", "values")["cluster"]["leader"];
  const auto leads = [&](const NatsServer& server) { return leader == fmt::format("s{}", server.port); };
  TestNode lone(member("b", std::ranges::find_if(servers, leads)->url(), more));
  BOOST_TEST(get(lone, "k") == 7);
  for (const NatsServer& server : servers) {
    if (!leads(server)) server.signal(SIGSTOP);
  }
  BOOST_TEST(lone.respond(R"(call dc Get {"key": "k"})")["ok"] == false);
  for (const NatsServer& server : servers) server.signal(SIGCONT);
  BOOST_TEST(get(lone, "k") == 7);
}

BOOST_AUTO_TEST_SUITE_END()
