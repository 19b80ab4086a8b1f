#include "rig.hpp"

BOOST_AUTO_TEST_SUITE(cluster_admin_test)
using namespace molt::test;

const std::string allowing = "remote_admin = true\n";

BOOST_AUTO_TEST_CASE(commands_run_only_on_nodes_that_allow_them) {
  NatsServer nats;
  NodeProcess a(member("a", nats.url()));
  NodeProcess b(member("b", nats.url(), allowing));
  await_links({{&a, "a"}, {&b, "b"}});

  const Ran listed = a.ctl({"nodes"});
  BOOST_TEST(contains(listed.out, "envoy " + b("describe envoy")["build_id"].get<std::string>().substr(0, 12)));
  BOOST_TEST(a("nodes")[1]["services"] == 2);
  BOOST_TEST(a.ctl({"call", "e@b", "Pass"}).out == "\"b\"\n");
  BOOST_TEST(a.ctl({"--node", "b", "launch", "envoy", "--name", "far"}).status == 0);
  b.await_log("on node a): launch envoy");
  BOOST_TEST(a("stat far@b")["module"] == "envoy");
  BOOST_TEST(a("stop far@b") == "stopped far");
  BOOST_TEST(a.ctl({"--node", "b", "lunch"}).status == 2);
  BOOST_TEST(a.ctl({"--node", "a", "ping"}).out == "pong\n");
  BOOST_TEST(contains(a.error("on nowhere ping"), "unreachable: "));

  const Ran refused = b.ctl({"--node", "a", "kill", "e"});
  BOOST_TEST(refused.status == 1);
  BOOST_TEST(contains(refused.err, "remote_admin"));
  BOOST_TEST(contains(b.error("kill e@a"), "remote_admin"));
  BOOST_TEST(contains(b.error("state e@a"), "remote_admin"));
  BOOST_TEST(contains(b.error("upgrade envoy --cluster"), "remote_admin"));
  BOOST_TEST(b("call e@a Pass") == "a");

  BOOST_TEST(a("on b shutdown") == "shutting down");
  BOOST_TEST(b.process().wait() == 0);
}

BOOST_AUTO_TEST_CASE(an_upgrade_goes_node_by_node_and_stops_at_the_first_failure) {
  ThreeNodes three(allowing);
  const auto builds = [&] {
    std::string all;
    for (const char* node : {"a", "b", "c"})
      all += three.a(fmt::format("call e@{} Greeting", node)).get<std::string>()[0];
    return all;
  };
  three.a.install(fixture("envoy_2", "envoy"));
  three.b.install(fixture("envoy_2", "envoy"));
  BOOST_TEST(
      contains(three.a.error("upgrade envoy --cluster"), "nothing has changed: node c: its envoy.so is another build"));
  three.c.install(fixture("envoy_2", "envoy"));
  BOOST_TEST(contains(three.a("upgrade envoy --cluster --dry-run")["summary"].get<std::string>(), "rehearsed"));
  BOOST_TEST(contains(three.a.error("upgrade envoy --cluster --only e"), "usage: "));
  BOOST_TEST(builds() == "111");

  // A suspended handler keeps b's service from moving.
  three.c("launch envoy --name stuck");
  three.c(R"(send stuck Do {"verb": "block", "what": "e@a"})");
  eventually([&] { return three.a("state e")["notes"] == 1; });
  three.b("launch envoy --name waiter");
  three.b(R"(send waiter Burst {"to": "stuck@c"})");
  eventually([&] { return three.b("stat waiter")["calls"] == 1; });
  const Json stopped = three.a.respond("upgrade envoy --cluster --timeout 1s");
  BOOST_TEST(contains(stopped.value("error", ""), "stopped at node b, after 1 of 3"));
  BOOST_TEST(stopped["result"]["nodes"][2]["outcome"] == "not tried");
  BOOST_TEST(builds().front() == '2');
  BOOST_TEST(builds().back() == '1');
  three.c("signal stuck 1");

  BOOST_TEST(three.a("upgrade envoy --cluster")["summary"] == "envoy: upgraded on 3 nodes");
  BOOST_TEST(builds() == "222");
}

BOOST_AUTO_TEST_CASE(an_outcome_longer_than_a_message_comes_in_pages) {
  const NatsServer nats("max_payload: 20000");
  TestNode a(member("a", nats.url()));
  TestNode b(member("b", nats.url(), allowing));
  await_links({{&a, "a"}, {&b, "b"}});
  b("launch puppet --name p");
  b(R"(call p Crowd {"count": 1000} --timeout 60s)");
  BOOST_TEST((a("on b list") == b("list")));
  BOOST_TEST(a("on b list --module puppet").size() == 1001U);
  BOOST_TEST(a("on b list --module envoy").size() == 1U);
  BOOST_TEST(a("on b stat")["services"].size() == 1003U);
}

BOOST_AUTO_TEST_SUITE_END()
