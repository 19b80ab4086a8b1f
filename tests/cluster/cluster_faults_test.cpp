#include "rig.hpp"

BOOST_AUTO_TEST_SUITE(cluster_faults_test)
using namespace molt::test;

BOOST_AUTO_TEST_CASE(a_killed_node_fails_its_calls_and_its_addresses_die_with_it) {
  TwoNodes two;
  NodeProcess c(member("c", two.nats.url()));
  await_links({{&two.a, "a"}, {&two.b, "b"}, {&c, "c"}});
  const std::string old = c("stat e")["address"];
  order(two.a, "watch", "e@c");
  auto forwarded = kept_call(two.a, R"("e@b", "e@c")", c);

  c.process().signal(SIGKILL);
  c.process().wait();
  BOOST_TEST(forwarded.get()["code"] == "unreachable");
  await_event(two.a, "exited e@c: unreachable");
  BOOST_TEST(health(two.a, "c") == "lost");
  BOOST_TEST(two.a("call e@b Pass") == "b");

  c.start();
  await_links({{&two.a, "a"}, {&c, "c"}});
  BOOST_TEST(burst(two.a, fmt::format(R"("to": "{}")", old)) == R"({"unreachable":1})");
  BOOST_TEST(burst(c, fmt::format(R"("to": "{}")", old)) == R"({"unreachable":1})");
  BOOST_TEST(c("state e")["notes"] == 0);

  c("shutdown");
  eventually([&] { return health(two.a, "c") == "unknown"; });
}

BOOST_AUTO_TEST_CASE(a_freeze_in_these_tests_holds_every_thread_from_the_start) {
  NodeProcess node("");
  for (int round = 0; round < 50; ++round) {
    node.process().signal(SIGSTOP);
    for (const auto& thread : fs::directory_iterator(fmt::format("/proc/{}/task", node.process().pid())))
      BOOST_TEST_REQUIRE(contains(read_text(thread.path() / "status"), "T (stopped)"));
    node.process().signal(SIGCONT);
  }
}

BOOST_AUTO_TEST_CASE(nothing_that_a_frozen_node_was_sent_runs_when_it_thaws) {
  NatsServer nats;
  TestNode a(member("a", nats.url(), "buffer_bytes = '1MiB'"));
  NodeProcess b(member("b", nats.url()));
  await_links({{&a, "a"}, {&b, "b"}});
  order(a, "watch", "e@b");
  a("launch envoy --name flood");

  b.process().signal(SIGSTOP);
  eventually([&] { return health(a, "b") != "up"; });
  auto calls = meanwhile([&] { return burst(a, R"("to": "e@b", "count": 10)"); });
  eventually([&] { return a("stat e")["calls"] == 10 || health(a, "b") == "lost"; });
  const Json flooded = Json::parse(burst(a, R"("to": "e@b", "how": "send", "count": 100, "size": 100000)", "flood"));
  BOOST_TEST(flooded.value("ok", 0) <= 35);  // the window and the buffer
  BOOST_TEST(calls.get() == R"({"unreachable":10})");
  await_event(a, "exited e@b: unreachable");

  b.process().signal(SIGCONT);
  await_links({{&a, "a"}, {&b, "b"}});
  BOOST_TEST(b("state e")["notes"] == 0);
}

BOOST_AUTO_TEST_CASE(a_short_freeze_loses_nothing_and_calls_keep_their_deadlines) {
  TwoNodes two("node_timeout = '5m'");
  two.nats.signal(SIGSTOP);
  BOOST_TEST(burst(two.a, R"("to": "e@b", "timeout": "50ms")") == R"({"timeout":1})");
  BOOST_TEST(burst(two.a, R"("to": "e@b", "how": "send", "count": 20, "size": 500000)") == R"({"ok":20})");
  two.nats.signal(SIGCONT);
  eventually([&] { return two.b("state e")["notes"] == 21; });
  BOOST_TEST(measure(two.a, "links_lost_total") == 0);
}

BOOST_AUTO_TEST_CASE(a_frozen_node_that_was_replaced_stays_out_until_its_name_is_free) {
  NatsServer nats;
  NodeProcess first(member("a", nats.url()));
  TestNode b(member("b", nats.url()));
  await_links({{&first, "a"}, {&b, "b"}});
  const auto reaches = [&](NodeFolder& node) {
    const Json id = node("nodes")[0]["id"];
    eventually([&] { return health(b, "a") == "up" && b("nodes").back()["id"] == id; });
  };
  first.process().signal(SIGSTOP);
  eventually([&] { return health(b, "a") == "lost"; });
  {
    TestNode second(member("a", nats.url()));
    first.process().signal(SIGCONT);
    first.await_log("already has a live node named 'a'");
    reaches(second);
    BOOST_TEST(first("call e Pass") == "a");
  }
  reaches(first);
}

BOOST_AUTO_TEST_CASE(nodes_start_before_the_server_and_outlive_it) {
  NatsServer nats({}, false);
  TestNode a(member("a", nats.url()));
  TestNode b(member("b", nats.url()));
  BOOST_TEST(contains(health(a, "a"), "cut off: cannot connect"));
  BOOST_TEST(burst(a, R"("to": "e@b")") == R"({"unreachable":1})");
  nats.start();
  await_links({{&a, "a"}, {&b, "b"}});

  auto kept = kept_call(a, R"("e@b")", b);
  nats.kill();
  BOOST_TEST(kept.get()["code"] == "unreachable");
  BOOST_TEST(burst(a, R"("to": "e@b", "how": "send")") == R"({"unreachable":1})");
  BOOST_TEST(a("call e@a Pass") == "a");
  nats.start();
  await_links({{&a, "a"}, {&b, "b"}});

  // More than the socket takes, so that the writer blocks.
  nats.signal(SIGSTOP);
  BOOST_TEST(burst(a, R"("to": "e@b", "count": 40, "size": 500000)") == R"({"unreachable":40})");
  BOOST_TEST(a("call e Pass") == "a");
  eventually([&] { return measure(b, "joined") == 0; });
  nats.signal(SIGCONT);
  await_links({{&a, "a"}, {&b, "b"}});
  BOOST_TEST(b("state e")["notes"] == 0);
}

BOOST_AUTO_TEST_CASE(a_name_is_one_live_nodes_and_clusters_keep_apart) {
  NatsServer nats;
  TestNode a(member("a", nats.url()));
  TestNode b(member("b", nats.url()));
  await_links({{&a, "a"}, {&b, "b"}});
  BOOST_TEST(contains(thrown_by([&] { TestNode twin(member("a", nats.url(), "node_timeout = '5s'")); }),
                      "already has a live node named 'a'"));
  BOOST_TEST(b("call " + a("stat e")["address"].get<std::string>() + " Pass") == "a");
  BOOST_TEST(measure(b, "links_lost_total") == 0);

  TestNode stranger(member("a", nats.url(), "name = 'other'"));
  BOOST_TEST(stranger("nodes").size() == 1U);
  BOOST_TEST(health(stranger, "a") == "up");
  BOOST_TEST(burst(stranger, R"("to": "e@b")") == R"({"unreachable":1})");
  BOOST_TEST(burst(stranger, "\"to\": " + b("stat e")["address"].dump()) == R"({"unreachable":1})");
  BOOST_TEST(order(stranger, "claim", "boss")["holder"] == stranger("stat e")["address"]);
  BOOST_TEST(order(a, "claim", "boss")["holder"] == a("stat e")["address"]);
}

BOOST_AUTO_TEST_SUITE_END()
