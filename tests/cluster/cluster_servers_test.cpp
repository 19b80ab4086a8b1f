// Three servers, credentials and TLS.
#include "net/peers.hpp"
#include "rig.hpp"

BOOST_AUTO_TEST_SUITE(cluster_servers_test)
using namespace molt::test;

BOOST_AUTO_TEST_CASE(three_nodes_on_two_builds_ride_out_the_loss_of_each_of_three_servers) {
  const std::array routes{free_port(), free_port(), free_port()};
  const auto peer = std::bind_front(routes_to, routes);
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
  for (const char* name : {"good", "other"}) make_certificate(keys.path(), name);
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

BOOST_AUTO_TEST_CASE(a_password_or_a_token_may_have_any_character_and_be_in_the_url) {
  NatsServer users(R"(authorization { user: 'a"nn', password: 'p"a\s@s' })");
  TestNode a(member("a", users.url(), "user = 'a\"nn'\npassword = 'p\"a\\s@s'"));
  TestNode b(member("b", fmt::format(R"('nats://a"nn:p"a\s@s@127.0.0.1:{}')", users.port)));
  await_links({{&a, "a"}, {&b, "b"}});
  NatsServer tokens(R"(authorization { token: 'to\nk' })");
  TestNode bearer(member("a", tokens.url(), R"(token = 'to\nk')"));
  eventually([&] { return health(bearer, "a") == "up"; });
}

BOOST_AUTO_TEST_CASE(ca_replaces_the_systems_authorities_and_renewed_files_are_read) {
  const TempDir keys;
  const Json server = make_certificate(keys.path(), "server");
  const Json own = make_certificate(keys.path(), "own");
  const std::string trusted = keys / "trusted.pem";
  make_certificate(keys.path(), "trusted");
  NatsServer nats(fmt::format("tls {{ cert_file: {}, key_file: {}, ca_file: {}, verify: true, timeout: 30 }}",
                              server["certificate"].dump(), server["key"].dump(), own["certificate"].dump()));
  const std::string files =
      fmt::format("ca = '{}'\ncertificate = {}\nkey = {}", trusted, own["certificate"].dump(), own["key"].dump());
  NodeProcess a(member("a", fmt::format("'tls://localhost:{}'", nats.port), files), {},
                {"SSL_CERT_FILE=" + server["certificate"].get<std::string>()});
  a.await_log("certificate is not accepted");
  write_text(trusted, read_text(keys / "server.pem"));
  eventually([&] { return health(a, "a") == "up"; });

  nats.kill();
  eventually([&] { return health(a, "a") != "up"; });
  make_certificate(keys.path(), "own");
  nats.start();
  eventually([&] { return health(a, "a") == "up"; });
}

BOOST_AUTO_TEST_CASE(tls_is_used_where_the_server_only_offers_it) {
  const TempDir keys;
  const Json server = make_certificate(keys.path(), "server");
  NatsServer nats(fmt::format("tls {{ cert_file: {}, key_file: {}, timeout: 30 }}\nallow_non_tls: true",
                              server["certificate"].dump(), server["key"].dump()));
  const std::string url = fmt::format("'tls://localhost:{}'", nats.port);
  TestNode a(member("a", url, "ca = " + server["certificate"].dump()));
  eventually([&] { return health(a, "a") == "up"; });
  const TestNode wary(member("b", url));
  wary.await_log("certificate is not accepted");
}

BOOST_AUTO_TEST_CASE(a_handshake_that_stalls_is_given_up_and_tls_names_its_host) {
  for (const bool secure : {false, true}) {
    const int port = free_port();
    Peer server = Peer::listening(port);
    TestNode a(member("a", fmt::format("'nats://localhost:{}'", port), "node_timeout = '1s'"));
    // Those that the node has given up already hear nothing.
    std::string heard;
    while (heard.empty()) {
      Peer stalled = server.accept();
      stalled.offer(fmt::format("INFO {{\"tls_required\": {}}}\r\n", secure));
      heard = stalled.read();
    }
    BOOST_TEST(contains(heard, secure ? "localhost" : "CONNECT {"));
    BOOST_TEST(contains(health(a, "a"), "no answer in time"));
    server.accept();  // it tries again
  }
}

BOOST_AUTO_TEST_CASE(the_servers_own_reason_for_a_refusal_is_shown) {
  NatsServer nats(R"(authorization { users: [{user: mute, password: x, permissions: {publish: ['other.>']}},
                                             {user: plain, password: x, permissions: {publish: ['molt.>']}}] })");
  TestNode mute(member("a", nats.url(), "user = 'mute'\npassword = 'x'"));
  eventually([&] { return contains(health(mute, "a"), R"(Permissions Violation for Publish to "molt.molt.hello")"); });
  TestNode plain(member("b", nats.url(), "user = 'plain'\npassword = 'x'"));
  eventually([&] { return health(plain, "b") == "up"; });
  BOOST_TEST(contains(plain.error(R"(call e Do {"verb": "claim", "what": "boss"})"),
                      R"(Permissions Violation for Publish to "$KV.)"));
}

BOOST_AUTO_TEST_CASE(no_socket_or_file_of_a_node_is_left_open_in_a_child) {
  const NatsServer nats;
  const int metrics = free_port();
  const int admin = free_port();
  NodeProcess a(member("a", nats.url(),
                       fmt::format("[metrics]\nlisten = '{}'\n[admin]\nlisten = '{}'\ntoken = '0123456789abcdef'",
                                   metrics, admin)),
                {Puppet::module()});
  eventually([&] { return a.respond(R"(call e Do {"verb": "claim", "what": "boss"})")["ok"] == true; });
  a("launch store");
  Puppet puppet(a, "puppet");
  for (const std::string scheme : {"tcp", "udp"})
    puppet.call("Connect",
                {{"address", fmt::format("{}://127.0.0.1:{}", scheme, puppet.listen({{"framing", "raw"}}, scheme))}});
  const Peer scraper(metrics);
  Peer operator_client(admin);
  BOOST_TEST(operator_client.ask("auth 0123456789abcdef\n").starts_with(R"({"ok":true)"));
  BOOST_TEST(a.process().inheritable_files() == Words());
}

BOOST_AUTO_TEST_CASE(an_accounts_own_max_payload_holds) {
  const NatsServer nats(
      "jetstream: disabled\naccounts { A { limits { max_payload: 5000 }, users: [{user: ann, password: x}] } }");
  TestNode a(member("a", nats.url(), "user = 'ann'\npassword = 'x'"));
  TestNode b(member("b", nats.url(), "user = 'ann'\npassword = 'x'"));
  await_links({{&a, "a"}, {&b, "b"}});
  BOOST_TEST(burst(a, R"("to": "e@b", "size": 6000)") == R"({"too_large":1})");
}

BOOST_AUTO_TEST_SUITE_END()
