#include "site.hpp"

BOOST_FIXTURE_TEST_SUITE(websocket_test, molt::test::Stage)
using namespace molt::test;
using namespace std::string_literals;

std::string script() { return source_dir() / "tests/net/websocket_peer.py"; }

std::string answer_to(int port, std::string_view request) {
  Peer peer(port);
  peer.send(request);
  return peer.read_until("\r\n");
}

BOOST_AUTO_TEST_CASE(echo_answers_python_with_and_without_tls) {
  const std::string expected = "True\nTrue\nTrue\nTrue\nfragmented\nclosed\n";
  const int plain = launch_echo(node, "ws://", {{"max_frame", 100'000}});
  const Ran first = run_program({script(), "talk", fmt::format("ws://127.0.0.1:{}", plain)});
  BOOST_TEST(first.out + first.err == expected);
  Json net = make_certificate(node.dir.path(), "server");
  net["max_frame"] = 100'000;
  const int secure = launch_echo(node, "wss://", net);
  const Ran second = run_program({script(), "talk", fmt::format("wss://localhost:{}", secure), net["certificate"]});
  BOOST_TEST(second.out + second.err == expected);
  await_no_connections();
}

BOOST_AUTO_TEST_CASE(a_client_gets_text_binary_and_the_reason_for_its_close) {
  Process client({script(), "listen", fmt::format("ws://127.0.0.1:{}/room?id=1", puppet.listen(Json::object(), "ws"))});
  puppet.events(1);
  BOOST_TEST(puppet("text hello") == "1");
  BOOST_TEST(puppet("text invalid") == "0");
  BOOST_TEST(puppet("write bytes") == "1");
  puppet("close game_over");
  BOOST_TEST(client.wait() == 0);
  BOOST_TEST(client.out() == "'hello'\nb'bytes'\nclosed 1000 game_over\n");
  BOOST_TEST(puppet.events(2) == "opened/room?id=1, closed game_over");
  await_no_connections();
}

BOOST_AUTO_TEST_CASE(the_node_is_a_client_of_pythons_server) {
  const int port = free_port();
  const Process server({script(), "serve", std::to_string(port)});
  await_port(port);
  puppet.call("Connect", {{"address", fmt::format("ws://localhost:{}/feed?x=1", port)}});
  puppet("text hi");
  BOOST_TEST(puppet.events(2) == "/feed?x=1 'hi', closed peer_closed");
  await_no_connections();
}

BOOST_AUTO_TEST_CASE(frames_that_break_the_rules_close_with_a_reason) {
  const int port = puppet.listen({{"max_frame", 100}}, "ws");
  std::size_t events = 0;
  for (const std::string& frame : {"\x82\1x"s, "\x82\xfe\x10\0mask"s}) {
    Peer peer(port);
    peer.send(upgrade_request());
    BOOST_TEST(contains(peer.read_until("\r\n\r\n"), "101"));
    peer.send(frame);
    puppet.events(events += 2);
  }
  BOOST_TEST(puppet.events() == "opened/play, closed bad_frame, opened/play, closed frame_too_large");
}

BOOST_AUTO_TEST_CASE(the_page_is_served_and_reread_and_nothing_else_is) {
  write_text(node.dir / "page.html", "<p>one</p>");
  const int port = puppet.listen({{"page", node.dir / "page.html"}, {"origins", {"https://game.example"}}}, "ws");
  const auto get = [&] {
    return run_program({"curl", "-s", "--noproxy", "*", fmt::format("127.0.0.1:{}/?a", port)}).out;
  };
  BOOST_TEST(get() == "<p>one</p>");
  write_text(node.dir / "next.html", "<p>two</p>");
  fs::rename(node.dir / "next.html", node.dir / "page.html");
  node.await_log("has read its changed files");
  BOOST_TEST(get() == "<p>two</p>");
  BOOST_TEST(contains(answer_to(port, "GET /../node.toml HTTP/1.1\r\n\r\n"), "404"));
  BOOST_TEST(contains(answer_to(port, "POST / HTTP/1.1\r\n\r\n"), "405"));
  BOOST_TEST(contains(answer_to(port, "nonsense\r\n\r\n"), "400"));
  BOOST_TEST(contains(answer_to(port, upgrade_request("Origin: https://other.example\r\n")), "403"));
  BOOST_TEST(puppet.events() == "");
  BOOST_TEST(contains(answer_to(port, upgrade_request("Origin: https://game.example\r\n")), "101"));
}

BOOST_AUTO_TEST_SUITE_END()
