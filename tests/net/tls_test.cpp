#include "peers.hpp"

BOOST_FIXTURE_TEST_SUITE(tls_test, molt::test::Stage)
using namespace molt::test;

Json dial(const std::string& host, int port, const Json& net = Json::object()) {
  return {{"address", fmt::format("tls://{}:{}", host, port)}, {"net", net}};
}

BOOST_AUTO_TEST_CASE(openssl_and_socat_get_their_whole_replies) {
  Json net = make_certificate(node.dir.path(), "server");
  net["framing"] = "lines";
  const std::string server = fmt::format("localhost:{}", puppet.listen(net, "tls"));
  const std::string authority = net["certificate"];
  const Ran openssl = run_program(
      {"openssl", "s_client", "-4", "-quiet", "-verify_return_error", "-CAfile", authority, "-connect", server},
      {.input = "!write hello\n!close bye\n"});
  BOOST_TEST(openssl.out == "hello\n");
  BOOST_TEST(openssl.status == 0, openssl.err);
  const Ran socat = run_program({"socat", "-t60", "-", fmt::format("OPENSSL:{},pf=ip4,cafile={}", server, authority)},
                                {.input = "!late 1000000\n"});
  BOOST_TEST(socat.out.size() == 1'000'001U, socat.err);
  await_no_connections();
}

BOOST_AUTO_TEST_CASE(a_client_checks_the_certificate_and_the_name_unless_told_not_to) {
  const Json net = make_certificate(node.dir.path(), "server");
  const int port = launch_echo(node, "tls://", net);
  const Json trusting{{"ca_file", net["certificate"]}};
  BOOST_TEST(contains(puppet.error("Connect", dial("localhost", port)), "self-signed"));
  BOOST_TEST(contains(puppet.error("Connect", dial("127.0.0.1", port, trusting)), "IP address mismatch"));
  const int other = launch_echo(node, "tls://", make_certificate(node.dir.path(), "other", "other.example"));
  BOOST_TEST(contains(puppet.error("Connect", dial("localhost", other, {{"ca_file", node.dir / "other.pem"}})),
                      "hostname mismatch"));
  BOOST_TEST(contains(puppet.error("Connect", dial("localhost", port, {{"ca_file", "gone.pem"}})), "gone.pem"));
  puppet.call("Connect", dial("localhost", port, trusting));
  puppet("write checked");
  puppet.events(1);
  puppet.call("Connect", dial("127.0.0.1", port, {{"verify", false}}));
  puppet("write unchecked");
  BOOST_TEST(puppet.events(2) == "checked, unchecked");
}

BOOST_AUTO_TEST_CASE(a_listener_with_authorities_wants_a_clients_certificate) {
  Json client = make_certificate(node.dir.path(), "client");
  Json server = make_certificate(node.dir.path(), "server");
  server["ca_file"] = client["certificate"];
  client["ca_file"] = server["certificate"];
  const int port = launch_echo(node, "tls://", server);
  puppet.call("Connect", dial("localhost", port, client));
  puppet("write known");
  BOOST_TEST(puppet.events(1) == "known");
  puppet.error("Connect", dial("localhost", port, {{"verify", false}}));
  eventually([&] { return node("netstat")["listeners"][0]["refused"] == 1; });
}

BOOST_AUTO_TEST_CASE(a_new_certificate_is_taken_up_without_dropping_anyone_and_a_bad_one_is_not) {
  const Json net = make_certificate(node.dir.path(), "server");
  const Json renewed = make_certificate(node.dir.path(), "renewed");
  const int port = launch_echo(node, "tls://", net);
  fs::copy_file(node.dir / "server.pem", node.dir / "old.pem");
  const Json before = puppet.call("Connect", dial("localhost", port, {{"ca_file", node.dir / "old.pem"}}));

  // As an editor on Windows would save it.
  std::string saved = "\xef\xbb\xbf";
  for (const char c : read_text(node.dir / "renewed.pem")) saved += c == '\n' ? "\r\n" : std::string(1, c);
  write_text(node.dir / "server.pem", saved);
  node.await_log("key values mismatch");
  puppet.call("Connect", dial("localhost", port, {{"ca_file", node.dir / "old.pem"}}));
  fs::rename(node.dir / "renewed.key", node.dir / "server.key");
  node.await_log("has read its changed files");
  puppet.call("Connect", dial("localhost", port, {{"ca_file", renewed["certificate"]}}));
  BOOST_TEST(puppet("write here", {before, puppet.last()}) == "2");
  BOOST_TEST(puppet.events(2) == "here, here");
}

BOOST_AUTO_TEST_CASE(https_is_fetched_from_openssls_server) {
  const Json net = make_certificate(node.dir.path(), "server");
  const int port = free_port();
  const Process server({"openssl", "s_server", "-www", "-accept", fmt::format("127.0.0.1:{}", port), "-cert",
                        net["certificate"], "-key", net["key"]});
  await_port(port);
  Json request{{"url", fmt::format("https://localhost:{}/", port)}};
  BOOST_TEST(contains(puppet.error("Fetch", {{"request", request}}), "certificate is not accepted"));
  request["ca_file"] = net["certificate"];
  BOOST_TEST(contains(puppet.call("Fetch", {{"request", request}}).get<std::string>(), "200 [] <HTML>"));
}

BOOST_AUTO_TEST_CASE(a_client_that_half_closes_without_a_close_notify_gets_its_reply) {
  Json net = make_certificate(node.dir.path(), "server");
  net["framing"] = "lines";
  const std::string client = R"(
import socket, ssl, sys
tls = ssl.create_default_context(cafile=sys.argv[1])
with tls.wrap_socket(socket.create_connection(("127.0.0.1", int(sys.argv[2]))), server_hostname="localhost") as server:
    server.sendall(b"!late 3\n")
    socket.socket.shutdown(server, socket.SHUT_WR)
    print(len(server.recv(9))))";
  const Ran ran =
      run_program({"/usr/bin/python3", "-c", client, net["certificate"], std::to_string(puppet.listen(net, "tls"))});
  BOOST_TEST(ran.out == "4\n", ran.err);
}

BOOST_AUTO_TEST_SUITE_END()
