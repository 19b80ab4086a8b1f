// Cluster-wide names, groups and the datacenter.
#include "rig.hpp"

BOOST_AUTO_TEST_SUITE(cluster_names_test)
using namespace molt::test;

BOOST_FIXTURE_TEST_CASE(of_many_claimants_exactly_one_wins, ThreeNodes) {
  const std::array<TestNode*, 3> nodes{&a, &b, &c};
  for (TestNode* node : nodes) (*node)("launch envoy --name f");
  for (int round = 0; round < 15; ++round) {
    const std::string name = fmt::format("boss.{}.*.é", round);
    std::vector<std::future<Json>> claims;
    for (TestNode* node : nodes) {
      for (const char* envoy : {"e", "f"})
        claims.push_back(meanwhile([=] { return order(*node, "claim", name, envoy); }));
    }
    std::set<Json> outcomes;
    for (auto& claim : claims) outcomes.insert(claim.get());
    BOOST_TEST(outcomes.size() == 1U);
    int holders = 0;
    for (TestNode* node : nodes) {
      for (const char* envoy : {"e", "f"}) holders += order(*node, "holds", name, envoy) == true ? 1 : 0;
      eventually([&] { return order(*node, "members", name) == Json::array({outcomes.begin()->at("holder")}); });
    }
    BOOST_TEST(holders == 1);
  }
  BOOST_TEST(contains(a.error(R"(call e Do {"verb": "claim", "what": "two words"})"), "is not a name"));
}

BOOST_AUTO_TEST_CASE(a_name_is_freed_when_its_holder_leaves_or_ends_or_its_node_stops) {
  TwoNodes two("name_lease = '1h'");
  auto& [nats, a, b] = two;
  const auto wins = [](NodeFolder& node) {
    eventually([&] { return order(node, "claim", "boss")["holder"] == node("stat e")["address"]; });
    return order(node, "claim", "boss")["revision"].get<std::uint64_t>();
  };
  const std::uint64_t first = wins(a);
  eventually([&] { return b.respond("call boss@* Pass").value("result", "") == "a"; });
  order(b, "leave", "boss");
  BOOST_TEST(order(b, "claim", "boss")["holder"] == a("stat e")["address"]);
  order(a, "leave", "boss");
  BOOST_TEST(wins(b) > first);

  eventually([&] { return a.respond("call boss@* Pass").value("result", "") == "b"; });
  order(a, "watch", "boss@*");
  a("call e@b Pass");
  b("kill e");
  await_event(a, "exited boss@*: killed");
  {
    TestNode c(member("c", nats.url(), "name_lease = '30m'"));
    wins(c);
    BOOST_TEST(order(a, "claim", "boss")["holder"] == c("stat e")["address"]);
  }
  wins(a);
}

BOOST_AUTO_TEST_CASE(a_standby_takes_over_from_a_frozen_node_and_then_from_a_dead_one) {
  NatsServer nats;
  NodeProcess a(member("a", nats.url(), short_lease));
  NodeProcess b(member("b", nats.url(), short_lease));
  a(R"(call e Stand {"name": "boss"})");
  await_event(a, "won boss");
  b(R"(call e Stand {"name": "boss"})");
  BOOST_TEST(events(b).empty());

  a.process().signal(SIGSTOP);
  await_event(b, "won boss");
  a.process().signal(SIGCONT);
  BOOST_TEST(order(a, "holds", "boss") == false);
  await_event(a, "lost boss");

  b.process().signal(SIGKILL);
  eventually([&] { return events(a) == Json({"won boss", "lost boss", "won boss"}); });
  BOOST_TEST(a("call boss@* Pass") == "a");
}

BOOST_AUTO_TEST_CASE(a_holder_keeps_its_name_until_it_is_cut_off_and_is_then_told) {
  TwoNodes two(short_lease);
  auto& [nats, a, b] = two;
  const Json claim = order(a, "claim", "boss");
  // A rival tries all the while, for longer than one lease.
  for (const auto end = std::chrono::steady_clock::now() + (sanitized ? 5500ms : 2300ms);
       std::chrono::steady_clock::now() < end; std::this_thread::sleep_for(20ms))
    BOOST_REQUIRE(order(b, "claim", "boss") == claim);

  nats.kill();
  await_event(a, "lost boss");
  BOOST_TEST(order(a, "holds", "boss") == false);
  BOOST_TEST(contains(a.error(R"(call e Do {"verb": "claim", "what": "boss"})"), "unreachable"));
  nats.start();
  await_event(a, "won boss");
  BOOST_TEST(order(a, "claim", "boss")["revision"] > claim["revision"]);
}

BOOST_FIXTURE_TEST_CASE(a_group_shares_its_messages, ThreeNodes) {
  BOOST_TEST(burst(a, R"("to": "pool@*")") == R"({"no_service":1})");
  for (TestNode* node : {&a, &b, &c}) (*node)(R"(launch envoy --name w --config {"joins": "pool"})");
  eventually([&] { return order(a, "members", "pool").size() == 3; });
  BOOST_TEST(burst(a, R"("to": "pool@*", "count": 30)") == R"({"ok":30})");
  BOOST_TEST(burst(a, R"("to": "pool@*", "count": 30, "how": "when_ready")") == R"({"ok":30})");
  for (TestNode* node : {&a, &b, &c}) eventually([&] { return (*node)("state w")["notes"] == 20; });

  order(a, "leave", "pool", "w");
  b("stop w");
  eventually([&] { return order(a, "members", "pool").size() == 1; });
  BOOST_TEST(burst(a, R"("to": "pool@*", "count": 5)") == R"({"ok":5})");
  BOOST_TEST(c("state w")["notes"] == 25);

  nats.kill();
  eventually([&] { return order(a, "members", "pool").empty(); });
  BOOST_TEST(c("call pool@* Pass") == "c");
  nats.start();
  eventually([&] { return a.respond("call pool@* Pass").value("result", "") == "c"; });
}

BOOST_AUTO_TEST_CASE(every_node_sees_the_same_datacenter) {
  TwoNodes two(with_datacenter);
  auto& [nats, a, b] = two;
  const auto with = [](const std::string& key, const Json& value = {}) {
    return (value.is_null() ? Json{{"key", key}} : Json{{"key", key}, {"value", value}}).dump();
  };
  const Words keys{"plain", "", "a.b", "a=2eb", "a.*", ">", "two words\r\nPUB x 0", "é", std::string(4096, '.')};
  for (const std::string& key : keys) a("call dc Set " + with(key, {{"of", key}}));
  for (const std::string& key : keys) BOOST_TEST(b("call dc Get " + with(key))["of"] == key);
  b("call dc Set " + with("plain"));
  BOOST_TEST(a("call dc Get " + with("plain")).is_null());
  BOOST_TEST(contains(a.error("call dc Set " + with(std::string(4097, 'k'), 1)), "too_large: "));
  BOOST_TEST(a.respond("call dc Set " + with("big", std::string(1 << 20, 'v')))["code"] == "too_large");
  a("call dc Set " + with("big", std::string(1'000'000, 'v')));
  BOOST_TEST(b("call dc Get " + with("big")).get<std::string>().size() == 1'000'000U);
  for (int i = 0; i < 50; ++i) a("send dc Set " + with("n", i));
  BOOST_TEST(a("call dc Get " + with("n")) == 49);

  BOOST_TEST(b(R"(call dc Wait {"key": "n", "timeout": "0s"})") == 49);
  BOOST_TEST(b.respond(R"(call dc Wait {"key": "never", "timeout": "10ms"})")["code"] == "timeout");
  auto waiting = meanwhile([&two] { return two.b(R"(call dc Wait {"key": "late", "timeout": "60s"} --timeout 60s)"); });
  eventually([&] { return !two.b("state dc")["waiters"].empty(); });

  nats.kill();
  BOOST_TEST(a.respond("call dc Get " + with("n"))["code"] == "unreachable");
  nats.start();
  eventually([&] { return two.a.respond("call dc Get " + with("n")).value("result", Json()) == 49; });
  a("call dc Set " + with("late", "here"));
  BOOST_TEST(waiting.get() == "here");
}

BOOST_AUTO_TEST_CASE(what_is_missing_is_named) {
  NatsServer nats("jetstream: disabled");
  TestNode a(member("a", nats.url()));
  BOOST_TEST(contains(a.error(R"(call e Do {"verb": "claim", "what": "boss"})"), "is it enabled"));

  TestNode alone;
  BOOST_TEST(contains(alone.error("nodes"), "no [cluster]"));
}

BOOST_AUTO_TEST_SUITE_END()
