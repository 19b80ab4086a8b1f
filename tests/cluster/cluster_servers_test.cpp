// Three servers, credentials and TLS.
#include "rig.hpp"

BOOST_AUTO_TEST_SUITE(cluster_servers_test)
using namespace molt::test;

BOOST_AUTO_TEST_CASE(three_nodes_on_two_builds_ride_out_the_loss_of_each_of_three_servers) {
  const std::array routes{free_port(), free_port(), free_port()};
  const auto peer = [&](int own) {
    return fmt::format("cluster {{ name: c, listen: '127.0.0.1:{}', routes: ['nats://127.0.0.1:{}'] }}", own,
                       fmt::join(routes, "', 'nats://127.0.0.1:"));
  };
  std::array<NatsServer, 3> servers{NatsServer(peer(routes[0])), NatsServer(peer(routes[1])),
                                    NatsServer(peer(routes[2]))};
  // No server is common to all, so some links cross a route.
  const auto pair_from = [&](std::size_t first) {
    return servers[first].url() + ", " + servers[(first + 1) % 3].url();
  };
  const std::string more = "replicas = 3\n[[service]]\nmodule = 'cluster_datacenter'\nname = 'dc'";
  TestNode a(member("a", pair_from(0), more));
  TestNode b(member("b", pair_from(1), more));
  NodeProcess c(member("c", pair_from(2), more), {fixture("envoy_2", "envoy")});
  const std::array<NodeFolder*, 3> nodes{&a, &b, &c};
  const auto all_is_well = [&] {
    for (const auto& [from, to] : {std::pair(nodes[0], "b"), {&b, "c"}, {&c, "a"}}) {
      const std::string fields = fmt::format(R"("to": "e@{}", "how": "mixed", "count": 300, "size": 100000)", to);
      eventually([&] { return burst(*from, fields) == R"({"ok":300})"; });
    }
  };
  all_is_well();
  eventually([&] { return a.respond(R"(call dc Set {"key": "k", "value": 7})")["ok"] == true; });

  std::vector<std::future<Json>> claims;
  for (NodeFolder* node : nodes) {
    claims.push_back(meanwhile([node] {
      Json outcome;
      eventually(
          [&] { return (outcome = node->respond(R"(call e Do {"verb": "claim", "what": "boss"})"))["ok"] == true; });
      return outcome["result"];
    }));
  }
  const Json winner = claims[0].get();
  BOOST_TEST(claims[1].get() == winner);
  BOOST_TEST(claims[2].get() == winner);

  servers[0].kill();
  all_is_well();
  eventually([&] { return b.respond(R"(call dc Get {"key": "k"})").value("result", Json()) == 7; });
  servers[0].start();
  servers[1].signal(SIGSTOP);
  all_is_well();
  servers[1].signal(SIGCONT);
  servers[2].kill();
  all_is_well();
  for (NodeFolder* node : nodes) BOOST_TEST((*node)("state e")["disorder"] == 0);

  servers[2].start();
  c.process().signal(SIGKILL);
  c.process().wait();
  BOOST_TEST(burst(a, R"("to": "e@c")") == R"({"unreachable":1})");
  c.start();
  all_is_well();
  eventually([&] { return c.respond(R"(call dc Get {"key": "k"})").value("result", Json()) == 7; });
}

BOOST_AUTO_TEST_CASE(passwords_and_tokens_come_from_the_file) {
  NatsServer users("authorization { user: ann, password: 'open sesame' }");
  TestNode right(member("a", users.url(), "user = 'ann'\npassword = 'open sesame'"));
  eventually([&] { return health(right, "a") == "up"; });
  TestNode wrong(member("b", users.url(), "user = 'ann'\npassword = 'open barley'"));
  wrong.await_log("Authorization Violation");
  BOOST_TEST(contains(health(wrong, "b"), "cut off"));
  BOOST_TEST(!contains(wrong.log() + right.log(), "open "));

  NatsServer tokens("authorization { token: abracadabra }");
  TestNode bearer(member("a", tokens.url(), "token = 'abracadabra'"));
  eventually([&] { return health(bearer, "a") == "up"; });
}

BOOST_AUTO_TEST_CASE(a_credentials_file_signs_a_node_in) {
  const TempDir keys;
  const Ran made = run_program({source_dir() / "tests/cluster/make_credentials.py", keys.path()});
  BOOST_REQUIRE_MESSAGE(made.status == 0, made.err);
  NatsServer nats("jetstream: disabled\n" + made.out);
  TestNode known(member("a", nats.url(), fmt::format("credentials = '{}'", (keys / "user.creds").string())));
  eventually([&] { return health(known, "a") == "up"; });
  TestNode unknown(member("b", nats.url()));
  unknown.await_log("Authorization Violation");
}

BOOST_AUTO_TEST_CASE(tls_checks_both_ends) {
  const TempDir keys;
  for (const std::string name : {"good", "other"}) {
    const Ran made = run_program({"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
                                  "-nodes", "-subj", "/CN=" + name, "-addext", "subjectAltName=DNS:localhost",
                                  "-keyout", keys / (name + ".key"), "-out", keys / (name + ".pem")});
    BOOST_REQUIRE_MESSAGE(made.status == 0, made.err);
  }
  const std::string good = keys / "good";
  NatsServer nats(fmt::format(
      "tls {{ cert_file: '{0}.pem', key_file: '{0}.key', ca_file: '{0}.pem', verify: true, timeout: 30 }}", good));
  const std::string own = fmt::format("certificate = '{0}.pem'\nkey = '{0}.key'\n", good);
  const std::string trust = fmt::format("ca = '{}.pem'\n", good);
  const std::string url = fmt::format("'tls://localhost:{}'", nats.port);
  TestNode a(member("a", url, own + trust));
  TestNode b(member("b", url, own + trust));
  await_links({{&a, "a"}, {&b, "b"}});
  BOOST_TEST(burst(a, R"("to": "e@b", "how": "mixed", "count": 900, "size": 500000)") == R"({"ok":900})");

  TestNode anonymous(member("c", url, trust));
  BOOST_TEST(contains(health(anonymous, "c"), "cut off: cannot connect"));
  TestNode wary(member("d", url, own + fmt::format("ca = '{}'", (keys / "other.pem").string())));
  BOOST_TEST(contains(health(wary, "d"), "cut off: cannot connect"));
  TestNode misled(member("g", fmt::format("'tls://127.0.0.1:{}'", nats.port), own + trust));
  BOOST_TEST(contains(health(misled, "g"), "mismatch"));

  NatsServer clear;
  TestNode insistent(member("e", fmt::format("'tls://127.0.0.1:{}'", clear.port)));
  BOOST_TEST(contains(health(insistent, "e"), "cut off: cannot connect"));
  BOOST_TEST(contains(thrown_by([&] { TestNode(member("f", url, "ca = 'missing.pem'")); }), "cluster.ca"));
  BOOST_TEST(
      contains(thrown_by([&] { TestNode(member("f", url, "credentials = 'missing.creds'")); }), "missing.creds"));
}

BOOST_AUTO_TEST_CASE(a_bad_table_is_refused_by_key) {
  const std::string url = fmt::format("'nats://127.0.0.1:{}'", free_port());
  for (const auto& [line, cause] : {std::pair("name = 'a.>'", "letters, digits"),
                                    {"node_timeout = '1ms'", "from 100ms"},
                                    {"replicas = 9", "from 1 to 5"},
                                    {"user = 'ann'", "go together"}})
    BOOST_TEST(contains(thrown_by([&] { TestNode(member("a", url, line)); }), cause));
  BOOST_TEST(contains(thrown_by([&] { TestNode(member("a", "")); }), "at least one server"));
}

BOOST_AUTO_TEST_SUITE_END()
