#include "net/peers.hpp"
#include "rig.hpp"

BOOST_AUTO_TEST_SUITE(cluster_messages_test)
using namespace molt::test;

BOOST_FIXTURE_TEST_CASE(calls_forwards_and_kept_replies_cross_nodes, ThreeNodes) {
  BOOST_TEST(a("call e@b Pass") == "b");
  BOOST_TEST(a(R"(call e Pass {"via": ["e@b", "e@c"]})") == "c");
  BOOST_TEST(a(R"(call e Pass {"via": ["e@b", "e@c", "e@a"]})") == "a");

  const Json far = c("stat e")["address"];
  BOOST_TEST(a("call " + far.get<std::string>() + " Pass") == "c");
  BOOST_TEST(a("call e@b Visit " + Json{{"whom", far}}.dump()) == "c");

  auto kept = kept_call(a, R"("e@b", "e@c")", c);
  c.install(fixture("envoy_2", "envoy"));
  BOOST_TEST(c("upgrade envoy")["moved"] == 1);
  order(c, "release", "at last");
  BOOST_TEST(kept.get()["result"] == "at last");

  BOOST_TEST(order(a, "greet", "e@c") == "2 hi!");
  BOOST_TEST(order(c, "greet", "e@a") == "1 hi");
  // Each node's own build gives the schema.
  BOOST_TEST(a(R"(call e@b Greeting {"text": "hi"})") == "1 hi");
  BOOST_TEST(a(R"(call e@c Greeting {"text": "hi", "suffix": "?"})") == "2 hi?");
  BOOST_TEST(contains(a.error(R"(call e@b Greeting {"suffix": "?"})"), "bad_message"));
  BOOST_TEST(contains(a.error("call e@b Greting"), "Greeting"));
  BOOST_TEST(a(R"(send e@b Note {"number": 1})") == "sent");
  eventually([&] { return b("state e")["notes"] == 1; });
}

BOOST_FIXTURE_TEST_CASE(refusals_name_their_cause, TwoNodes) {
  BOOST_TEST(burst(a, R"("to": "nobody@b")") == R"({"no_service":1})");
  BOOST_TEST(burst(a, R"("to": "nobody@b", "how": "when_ready")") == R"({"no_service":1})");
  BOOST_TEST(burst(a, R"("to": "logger@b")") == R"({"unhandled":1})");
  for (const char* how : {"call", "send", "when_ready"}) {
    BOOST_TEST(burst(a, fmt::format(R"("to": "e@nowhere", "how": "{}")", how)) == R"({"unreachable":1})");
    BOOST_TEST(burst(a, fmt::format(R"("to": "e@b", "size": 1048576, "how": "{}")", how)) == R"({"too_large":1})");
  }
  BOOST_TEST(burst(a, R"("to": "e@b", "back": 1048576)") == R"({"too_large":1})");
  BOOST_TEST(burst(a, R"("to": "e@b", "size": 1048000, "back": 1048000)") == R"({"ok":1})");
  BOOST_TEST(contains(a.error("call e@nowhere Pass"), "unreachable"));
  BOOST_TEST(contains(a.error("call nobody@b Pass"), "no_service"));
  BOOST_TEST(contains(a.error(R"(call e@b Pass {"keep": true} --timeout 50ms)"), "timeout"));
  // A name is never a subject.
  b("launch envoy --name x.*.>");
  BOOST_TEST(a("call x.*.>@b Pass") == "b");
}

BOOST_FIXTURE_TEST_CASE(order_holds_for_every_kind_and_size_and_through_an_upgrade, TwoNodes) {
  const int count = sanitized ? 900 : 9000;
  const std::string mixed = fmt::format(R"("how": "mixed", "count": {}, "size": 300000)", count);
  a("launch envoy --name second");
  auto other = meanwhile([&] { return burst(a, R"("to": "e@b", )" + mixed, "second"); });
  auto upgraded = meanwhile([&] {
    b.install(fixture("envoy_2", "envoy"));
    eventually([&] { return b("state e")["notes"] > 0; });
    return b("upgrade envoy --timeout 60s")["moved"];
  });
  BOOST_TEST(burst(a, R"("to": "e@b", )" + mixed) == fmt::format(R"({{"ok":{}}})", count));
  BOOST_TEST(upgraded.get() == 1);
  BOOST_TEST(other.get() == fmt::format(R"({{"ok":{}}})", count));
  BOOST_TEST(order(a, "mirror", "e@b") == 0);
  const Json seen = b("state e");
  BOOST_TEST(seen["notes"] == 2 * count + 200);
  BOOST_TEST(seen["disorder"] == 0);
  BOOST_TEST(measure(a, "packets_sent_total") < count);
}

BOOST_AUTO_TEST_CASE(a_service_can_call_other_nodes_from_its_start) {
  NatsServer nats;
  TestNode a(member("a", nats.url(), "[[service]]\nmodule = 'envoy'\nconfig = { joins = 'pool' }"));
  TestNode b(member("b", nats.url(),
                    "node_timeout = '5s'\n[[service]]\nmodule = 'envoy'\nname = 'first'\n"
                    "config = { greets = ['pool@*', 'e@a'] }"));
  BOOST_TEST(events(b, "first") == Json({"a", "a"}));
}

BOOST_FIXTURE_TEST_CASE(a_full_mailbox_holds_up_no_other_service, TwoNodes) {
  b.configure(member("b", nats.url(), "[[service]]\nmodule = 'envoy'\nname = 'slow'\nmailbox_messages = 10"));
  b("apply");
  a("launch envoy --name patient");
  a("launch envoy --name witness");
  b(R"(send slow Do {"verb": "block", "what": "witness@a"})");
  eventually([&] { return a("state witness")["notes"] == 1; });

  BOOST_TEST(burst(a, R"("to": "slow@b", "how": "send", "count": 50)") == R"({"ok":50})");
  BOOST_TEST(burst(a, R"("to": "slow@b")") == R"({"mailbox_full":1})");
  const double dropped = measure(b, "undelivered_total") - 1;
  BOOST_TEST(dropped >= 40);
  BOOST_TEST(burst(a, R"("to": "slow@b", "how": "when_ready", "timeout": "20ms")") == R"({"timeout":1})");
  const double before = measure(b, "packets_received_total");
  auto waiting = meanwhile([&] { return burst(a, R"("to": "slow@b", "how": "when_ready", "count": 100)", "patient"); });
  eventually([&] { return a("stat patient")["calls"] == 100 && measure(b, "packets_received_total") > before; });
  BOOST_TEST(burst(a, R"("to": "e@b", "count": 100)") == R"({"ok":100})");

  b("signal slow 1");
  BOOST_TEST(waiting.get() == R"({"ok":100})");
  const std::string patient = a("stat patient")["address"];
  eventually([&] {
    return b("state slow")["last"].dump().find(patient + "\",100") != std::string::npos ||
           b("state slow")["last"].dump().find(patient + "\":100") != std::string::npos;
  });
  BOOST_TEST(b("state slow")["notes"] >= 150 - dropped);
  BOOST_TEST(b("state slow")["disorder"] == 0);
}

BOOST_FIXTURE_TEST_CASE(watchers_hear_of_far_ends, TwoNodes) {
  b("launch envoy --name one");
  const std::string two = b("launch envoy");
  b("launch envoy --name three");
  for (const std::string& target : Words{"one@b", two, "three@b", "nobody@b"}) order(a, "watch", target);
  order(a, "unwatch", "three@b");
  await_event(a, "exited nobody@b: no_service");
  order(a, "watch", "e@nowhere");
  b("stop three");
  b("stop one");
  await_event(a, "exited one@b: ");
  b("kill " + two);
  await_event(a, "exited " + two + ": killed");
  BOOST_TEST(events(a).size() == 4U);
  BOOST_TEST(events(a)[1] == "exited e@nowhere: unreachable");
}

BOOST_FIXTURE_TEST_CASE(a_channel_spans_nodes, TwoNodes) {
  a("launch channel --name channel");
  std::optional<TestNode> c(std::in_place, member("c", nats.url()));
  await_links({{&a, "a"}, {&*c, "c"}});
  for (NodeFolder* node : std::vector<NodeFolder*>{&a, &b, &*c}) order(*node, "subscribe", "channel@a");
  BOOST_TEST(b(R"(call channel@a Publish {"topic": "news", "value": "first"})") == 3);
  for (NodeFolder* node : std::vector<NodeFolder*>{&a, &b, &*c}) await_event(*node, "first");

  c.reset();
  eventually([&] { return a("state channel")["topics"]["news"].size() == 2; });
  BOOST_TEST(a(R"(call channel Publish {"topic": "news", "value": "second"})") == 2);
  await_event(b, "second");
}

BOOST_AUTO_TEST_CASE(a_gate_relays_a_client_to_an_agent_on_another_node) {
  NatsServer nats;
  TestNode a(member("a", nats.url()));
  NodeProcess b(member("b", nats.url()));
  await_links({{&a, "a"}, {&b, "b"}});
  const int port = free_port();
  a("launch envoy --name watchdog --config " + Json{{"agent", b("stat e")["address"]}}.dump());
  a("launch gate --name gate --config " + Json{{"listen", std::to_string(port)}}.dump());

  // Many times the gate's window.
  std::string frames;
  std::string answers;
  for (int i = 0; i < 1000; ++i) {
    frames += u16be(std::to_string(i));
    answers += u16be(fmt::format("far {}", i));
  }
  Peer leaving(port);
  leaving.send(frames);
  leaving.half_close();
  BOOST_TEST((leaving.read() == answers));
  BOOST_TEST(events(b) == Json({"opened", "closed"}));

  Peer orphan(port);
  orphan.send(u16be("x"));
  BOOST_TEST(orphan.read(7) == u16be("far x"));
  b.process().signal(SIGKILL);
  BOOST_TEST(orphan.read() == "");
  eventually([&] { return a("call gate GateStatus")["clients"] == 0; });
}

BOOST_AUTO_TEST_SUITE_END()
