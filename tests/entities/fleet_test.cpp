// Entities across a cluster: reaching them, moving them, and two builds at once.
#include "fleet.hpp"

#include "net/peers.hpp"

BOOST_AUTO_TEST_SUITE(fleet_test)
using namespace molt::test;

namespace {

struct Fleet {
  explicit Fleet(const Words& names = {"a", "b", "c"}) {
    std::vector<NodeFolder*> all;
    for (const std::string& name : names) all.push_back(&start(name));
    if (!all.empty()) await_spread(all);
  }

  TestNode& start(const std::string& name, const std::string& build = "first") {
    return start_with(name, postgres.service() + vault_kind + plain_vault, build);
  }
  TestNode& start_with(const std::string& name, const std::string& more, const std::string& build = "first") {
    const std::vector<fs::path> modules = build.empty() ? std::vector<fs::path>() : std::vector{vault_build(build)};
    TestNode& node = *(nodes[name] = std::make_unique<TestNode>(fleet_member(name, nats.url(), more), modules));
    for (const auto& [other, its] : nodes)
      eventually([&] { return health(node, other) == "up" && health(*its, name) == "up"; });
    return node;
  }
  void stop(const std::string& name) {
    BOOST_TEST(nodes.at(name)->node().shut_down().failure() == "");
    nodes.erase(name);
  }
  TestNode& at(const std::string& name) { return *nodes.at(name); }

  PostgresServer& postgres = PostgresServer::shared();
  NatsServer nats;
  std::map<std::string, std::unique_ptr<TestNode>> nodes;
};

struct Pair : Fleet {
  Pair() : Fleet({"a", "b"}) {}

  TestNode& a = at("a");
  TestNode& b = at("b");
};

Json ask(NodeFolder& node, const std::string& name, const std::string& verb, const std::string& text = {},
         int number = 0) {
  return node(fmt::format("call {} Do {} --timeout 5min", name,
                          Json{{"verb", verb}, {"text", text}, {"number", number}}.dump()));
}

Json gold_of(NodeFolder& node, const std::string& name) { return node("call " + name + " Read")["gold"]; }

/// A node's plain vault sends the same numbered messages to each of some entities, for as long as this lives.
class Stream {
 public:
  static constexpr int keys = 24;

  Stream(NodeFolder& node, const std::string& name)
      : node_(node), name_(name), sent_(meanwhile([&node, name] { return ask(node, "plain", "stream", name, keys); })) {
    await_more();
  }
  ~Stream() {
    thrown_by([&] { ask(node_, "plain", "refuse", "", 1); });
  }

  void await_more() {
    const auto rounds = [&] { return node_("state plain")["books"]["changes"].get<int>(); };
    eventually(
        [&, goal = rounds() + 2] { return sent_.wait_for(0s) == std::future_status::ready || rounds() >= goal; });
  }

  void expect_all_in_order() {
    await_more();
    ask(node_, "plain", "refuse", "", 1);
    const std::string sent = sent_.get();
    for (int key = 0; key < keys; ++key) {
      const Json books = node_(fmt::format("call vault/{} Read", key));
      BOOST_TEST((books["mistakes"] == 0 && books["credited"][name_].dump() == sent), books.dump() << " of " << sent);
    }
  }

 private:
  NodeFolder& node_;
  const std::string name_;
  std::future<Json> sent_;
};

}  // namespace

BOOST_FIXTURE_TEST_CASE(a_key_has_one_instance_from_any_node_also_one_without_the_module, Fleet) {
  TestNode& gateway = start_with("gateway", "", "");
  std::map<std::string, int> spread;
  for (int key = 0; key < 30; ++key) {
    const std::string name = fmt::format("'vault/{} @b/*'", key);
    for (int gold = 0; const auto& [asker, node] : nodes) BOOST_TEST((*node)("call " + name + " Add") == ++gold);
    ++spread[node_of(gateway, name)];
  }
  BOOST_TEST(spread.size() == 3U);
  BOOST_TEST(contains(gateway.error("call vault/ Add"), "a key has 1 to 190 bytes"));
  BOOST_TEST(contains(gateway.error("call vault/x Ad"), "has no handler for 'Ad'"));
  BOOST_TEST(contains(gateway.error("launch counter --name vault/x"), "belongs to a kind of entity"));
  BOOST_TEST(gateway("nodes")[0]["services"] == 1);

  const std::string far = entity_on(at("c"));
  at("a")("call " + far + " Add");
  BOOST_TEST(gateway("state " + far)["books"]["gold"] == 1);
  const Json listed = at("a")("entities vault --prefix " + far.substr(6));
  BOOST_TEST((listed["stored"] == 31 && listed["entities"][0]["node"] == "c"), listed.dump());
  ask(at("a"), "plain", "watch", far);
  BOOST_TEST(gateway("erase " + far) == "erased " + far);
  eventually([&] { return at("a")("state plain")["books"]["notes"] == Json{far + " ended "}; });
  BOOST_TEST(count_of(at("b"), "stored") == 30);

  // One that knows nothing of shards, like a node of a release without entities, can ask any node.
  const Process client(
      {"/usr/bin/python3", source_dir() / "tests/cluster/client.py", std::to_string(nats.port), "a", far, "x"});
  eventually([&] { return at("c").respond("stat " + far)["result"]["errors"] == 1; });  // it has no such handler
}

BOOST_FIXTURE_TEST_CASE(posts_cross_nodes_and_are_cancelled_and_retried_there, Pair) {
  const std::string payer = entity_on(a);
  const std::string payee = entity_on(b);
  const std::string pay = fmt::format(R"(call {} Pay {{"to": "{}", "gold": 5}})", payer, payee.substr(6));
  a(pay);
  ask(a, payer, "remind", payee, 50);
  eventually([&] { return gold_of(a, payee) == 6; });

  ask(a, payer, "remind", payee, 3'600'000);
  BOOST_TEST(b("posts")["pending"] == 1);
  ask(a, payer, "forget");
  eventually([&] { return a("posts")["pending"] == 0; });
  BOOST_TEST(a("posts")["posts"].empty());

  ask(a, payee, "refuse", "", 1);
  a(pay);
  eventually([&] { return a("posts")["failed"] == 1; });
  ask(a, payee, "refuse");
  BOOST_TEST(a("posts --retry")["retried"] == 1);
  eventually([&] { return gold_of(a, payee) == 11; });
}

BOOST_FIXTURE_TEST_CASE(a_drain_fails_no_call_and_keeps_order, Fleet) {
  TestNode& c = at("c");
  const std::string sleeper = entity_on(c, "sleeper");
  Stream from_gateway(start_with("gateway", plain_vault), "gateway");
  Stream from_heir(at("a"), "a");
  Stream from_itself(c, "c");
  auto suspended = meanwhile(
      [&] { return at("b").respond("call " + sleeper + R"( Do {"verb": "sleep", "number": 700} --timeout 1min)"); });
  eventually([&] { return !c("tasks " + sleeper).empty() || suspended.wait_for(0s) == std::future_status::ready; });

  const Json report = c("drain");
  BOOST_TEST((report["moved"] > 1 && report["shards"] == 0 && report["left"].empty()), report.dump());
  BOOST_TEST(suspended.get()["ok"] == true);
  BOOST_TEST(count_of(c, "live") == 0);
  eventually([&] { return at("a").respond("stat " + sleeper)["ok"] == true; });  // it has been started there
  for (Stream* stream : {&from_gateway, &from_heir, &from_itself}) stream->expect_all_in_order();

  stop("b");
  BOOST_TEST(count_of(at("a"), "shards") == 1024, "a drained node takes no more");
  BOOST_TEST(contains(at("a").error("drain"), "no other node takes entities of the kind vault"));
  BOOST_TEST(c("call vault/new Add") == 1, "the last one goes on serving");
}

BOOST_FIXTURE_TEST_CASE(a_drain_says_what_it_leaves_and_why, Pair) {
  const std::string listener = entity_on(a, "listener");
  const std::string debtor = entity_on(a, "debtor");
  ask(a, listener, "listen", fmt::format("127.0.0.1:{}", free_port()));
  auto owed = meanwhile([&] { return b.respond("call " + debtor + " Wait --timeout 1min"); });
  eventually([&] { return !a("state " + debtor)["waiting"].empty(); });

  Json outcome;
  eventually([&] { return (outcome = a.respond("drain --timeout 200ms"))["result"]["shards"] == 2; });
  BOOST_TEST(outcome["ok"] == false);
  std::map<std::string, std::string> causes;
  for (const Json& row : outcome["result"]["left"]) causes[row["entity"]] = row["why"];
  BOOST_TEST((causes[listener] == "it owns a socket" && causes[debtor] == "it owes a reply"), outcome.dump());

  ask(b, debtor, "answer");
  BOOST_TEST(owed.get()["ok"] == true);
  a("stop " + listener);
  BOOST_TEST(a("drain")["shards"] == 0);
  BOOST_TEST(contains(TestNode().error("drain"), "no [cluster]"));
}

BOOST_FIXTURE_TEST_CASE(a_rolling_restart_fails_no_call_and_keeps_a_players_frames_in_order, Pair) {
  const int port = free_port();
  TestNode& gateway = start_with(
      "gateway", plain_vault + fmt::format("[[service]]\nmodule = 'gate'\nconfig = {{ listen = '127.0.0.1:{}', "
                                           "watchdog = 'plain', net.framing = 'lines' }}\n",
                                           port));
  Stream stream(gateway, "gateway");
  std::atomic<bool> is_over = false;
  auto player = meanwhile([&] {
    Peer socket(port);
    for (int frame = 0; !is_over;) {
      std::string frames;
      std::string answers;
      for (const int end = frame + 20; frame < end;) {
        frames += fmt::format("{}\n", ++frame);
        answers += fmt::format("{0}={0}\n", frame);
      }
      socket.send(frames);
      if (const std::string got = socket.read(answers.size()); got != answers) return "after " + frames + "came " + got;
    }
    return "in order"s;
  });
  const std::shared_ptr<void> ends_player(nullptr, [&](void*) { is_over = true; });
  eventually([&] { return gold_of(gateway, "vault/player") > 0; });
  std::set<std::string> homes{node_of(gateway, "vault/player")};
  for (const char* name : {"a", "b"}) {
    stop(name);
    stream.await_more();
    start(name);
    await_spread({&at("a"), &at("b")});
    homes.insert(node_of(gateway, "vault/player"));
  }
  is_over = true;
  BOOST_TEST(player.get() == "in order");
  BOOST_TEST(homes.size() > 1U);
  stream.expect_all_in_order();
}

BOOST_FIXTURE_TEST_CASE(no_build_is_given_what_it_would_lose, Pair) {
  const std::string rich = entity_on(a);
  const Json share = count_of(b, "shards");
  a.install(vault_build("grown"));
  a("upgrade vault");
  BOOST_TEST(ask(b, rich, "gems", "", 3) == "3");
  eventually(
      [&] { return bool(contains(a.error("drain --timeout 100ms"), "no other node's build of vault can load all")); });
  BOOST_TEST(count_of(b, "shards") == share, "the upgrade has moved nothing");

  stop("a");
  BOOST_TEST(contains(b.error("call " + rich + " Add"), "the build would lose gems"));
  BOOST_TEST(b("call vault/other Add") == 1);
  b.install(vault_build("grown"));
  b("upgrade vault");
  BOOST_TEST(ask(b, rich, "gems") == "3");
}

BOOST_FIXTURE_TEST_CASE(a_build_on_trial_is_not_given_what_another_node_has_stored_for_good, Pair) {
  for (TestNode* node : {&a, &b}) node->install(vault_build("grown"));
  a("upgrade vault");
  const std::string rich = entity_on(a);
  ask(a, rich, "gems", "", 3);
  b("upgrade vault --trial 1h");
  BOOST_TEST(contains(a.error("drain --timeout 500ms"), "is not on trial"));
  b("promote vault");
  a("drain");
  BOOST_TEST(ask(b, rich, "gems") == "3");
}

BOOST_AUTO_TEST_CASE(an_entity_that_is_slow_to_stop_moves_to_a_new_node_at_the_first_try) {
  Fleet fleet({});
  const std::string slow = fleet.postgres.service() + vault_kind + "config.stop_delay = '600ms'\n";
  TestNode& a = fleet.start_with("a", slow);
  for (int key = 0; key < 8; ++key) a(fmt::format("call vault/{} Add", key));
  TestNode& b = fleet.start_with("b", slow);
  eventually(
      [&] { return count_of(b, "live") > 0 && count_of(a, "live").get<int>() + count_of(b, "live").get<int>() == 8; });
  for (int key = 0; key < 8; ++key) BOOST_TEST(a(fmt::format("call vault/{} Read", key))["notes"].size() <= 1U);
}

BOOST_FIXTURE_TEST_CASE(a_rollback_on_one_node_loses_nothing_of_anothers, Pair) {
  for (TestNode* node : {&a, &b}) node->install(vault_build("grown"));
  a("upgrade vault --cluster");
  const std::string rich = entity_on(b);
  ask(a, rich, "gems", "", 3);
  BOOST_TEST(contains(a("rollback vault").dump(), "cannot take over all entities"));
  stop("b");
  BOOST_TEST(contains(a.error("call " + rich + " Add"), "the build would lose gems"));
  BOOST_TEST(a("state " + rich)["gems"] == 3);
}

BOOST_FIXTURE_TEST_CASE(a_field_that_one_node_drops_stays_dropped_and_migrate_does_every_nodes, Pair) {
  const auto upgrade = [](TestNode& node, const std::string& build, const std::string& more = {}) {
    node.install(vault_build(build));
    node("upgrade vault" + more);
  };
  for (TestNode* node : {&a, &b}) upgrade(*node, "grown");
  const Words names{entity_on(a), entity_on(b)};
  for (const std::string& name : names) {
    ask(a, name, "gems", "", 3);
    a("call " + name + " Add");
    a("stop " + name);
  }
  upgrade(a, "first", " --drop gems");
  for (TestNode* node : {&b, &b, &a}) count_of(*node, "stored");  // each has heard of the other
  BOOST_TEST(gold_of(a, names[0]) == 1);
  for (TestNode* node : {&b, &a}) upgrade(*node, "migrating", node == &b ? " --drop gems" : "");
  BOOST_TEST(a("entities vault --migrate")["migrated"] == 2);
  for (const std::string& name : names) BOOST_TEST(b("state " + name)["cents"] == 100);
}

BOOST_AUTO_TEST_CASE(a_node_with_another_store_runs_no_entities_and_says_why) {
  Fleet fleet({});
  const TempDir data;
  const TempDir copy;
  fleet.start_with("a", with_vaults(data.path()))("call vault/x Add");
  fleet.at("a")(fmt::format(R"(call store Backup {{"path": "{}"}})", (copy / "store.db").string()));
  const TempDir other;
  for (int gold = 1;
       const auto& [folder, cause] : {std::pair{other.path(), "its identity is"}, {copy.path(), "it is a copy"}}) {
    TestNode& b = fleet.start_with("b", with_vaults(folder));
    b.await_log("it is not the store of the cluster's other nodes");
    BOOST_TEST(contains(b.error("entities vault"), cause));
    BOOST_TEST(b("call vault/x Add") == ++gold);
    BOOST_TEST(count_of(fleet.at("a"), "shards") == 1024);
    fleet.stop("b");
  }
}

BOOST_AUTO_TEST_CASE(a_lone_nodes_store_moves_to_a_cluster_which_keeps_lone_nodes_out) {
  Fleet fleet({});
  const TempDir data;
  {
    TestNode lone(with_vaults(data.path()), {vault_build("first")});
    lone(R"(call vault/ann Pay {"to": "bob", "gold": 5, "due": 4000000000000000000})");
    lone.node().shut_down();
  }
  TestNode(fleet.postgres.service() +
           fmt::format("[[service]]\nmodule = 'store'\nname = 'old'\nconfig.path = '{}'\n",
                       (data / "store.db").string()))(R"(call store Import {"from": "old"})");
  TestNode& a = fleet.start("a");
  BOOST_TEST((gold_of(a, "vault/ann") == -5 && a("posts")["pending"] == 1));

  TestNode stranger(fleet.postgres.service() + vault_kind, {vault_build("first")});
  stranger.await_log("node a of the cluster 'molt' has a lease on it");
  BOOST_TEST(a("call vault/ann Add") == -4);
  fleet.stop("a");
  BOOST_TEST(stranger("call vault/ann Add") == -3);
}

BOOST_AUTO_TEST_SUITE_END()
