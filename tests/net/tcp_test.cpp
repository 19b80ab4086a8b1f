#include "peers.hpp"

BOOST_FIXTURE_TEST_SUITE(tcp_test, molt::test::Stage)
using namespace molt::test;

BOOST_AUTO_TEST_CASE(echo_answers_socat_and_both_ip_versions) {
  const int port = launch_echo(node);
  const std::string text(300'000, 'x');
  BOOST_TEST((run_program({"socat", "-t60", "-", fmt::format("TCP:127.0.0.1:{}", port)}, {.input = text}).out == text));
  await_no_connections();
  const std::string no_ipv6 = node.error(R"(launch echo --config {"listen": "[::1]:0"})");
  if (contains(no_ipv6, "Cannot assign") || contains(no_ipv6, "not supported")) {
    BOOST_WARN_MESSAGE(false, no_ipv6);
    return;
  }
  Peer six(launch_echo(node, "[::1]:"), SOCK_STREAM, AF_INET6);
  BOOST_TEST(six.ask("six") == "six");
  BOOST_TEST(contains(connections(node)[0]["peer"].get<std::string>(), "[::1]:"));
}

BOOST_AUTO_TEST_CASE(udp_goes_both_ways) {
  const int port = launch_echo(node, "udp://", {{"max_frame", 8}});
  Peer peer(port, SOCK_DGRAM);
  for (const char* datagram : {"one", "far too long", "two"}) peer.send(datagram);
  BOOST_TEST(peer.read_some() == "one");
  BOOST_TEST(peer.read_some() == "two");
  puppet.call("Connect", {{"address", fmt::format("udp://{}", port)}});
  BOOST_TEST(puppet("write three") == "1");
  BOOST_TEST(puppet.events(1) == "three");
  puppet("close done");
  BOOST_TEST(puppet.events(2) == "three, closed done");
  await_no_connections();
}

BOOST_AUTO_TEST_CASE(frames_that_arrive_a_byte_at_a_time_are_whole) {
  Peer peer(puppet.listen({{"framing", "u16be"}}));
  BOOST_TEST(puppet.events(1) == "opened");
  int sent = 0;
  for (const char byte : u16be("first") + u16be("") + u16be("last")) {
    peer.send({&byte, 1});
    eventually([&, expected = ++sent] { return connections(node)[0]["received"] == expected; });
  }
  BOOST_TEST(puppet("write reply") == "1");
  BOOST_TEST(puppet("fill 65536") == "0");
  peer.half_close();
  BOOST_TEST(peer.read() == u16be("reply"));
  BOOST_TEST(puppet.events(5) == "opened, first, , last, closed peer_closed");
}

BOOST_AUTO_TEST_CASE(an_overlong_frame_is_refused_by_its_header_after_earlier_ones_are_answered) {
  Peer peer(puppet.listen({{"framing", "u16be"}, {"max_frame", 100}}));
  peer.send(u16be("!write fine") + u16be(std::string(101, 'x')).substr(0, 2));
  BOOST_TEST(peer.read() == u16be("fine"));
  BOOST_TEST(puppet.events(2) == "opened, closed frame_too_large");
}

BOOST_AUTO_TEST_CASE(a_client_that_half_closes_gets_a_late_and_long_reply) {
  Peer peer(puppet.listen({{"framing", "lines"}, {"close_timeout", "10m"}}));
  peer.send("!late 20000000\n");
  peer.half_close();
  BOOST_TEST(peer.read().size() == 20'000'001U);
  await_no_connections();
}

BOOST_AUTO_TEST_CASE(a_client_that_half_closes_waits_for_a_busy_service_only_until_the_deadline) {
  Peer peer(puppet.listen({{"framing", "lines"}, {"close_timeout", "100ms"}}));
  peer.send("!sleep 600000\n");
  peer.half_close();
  BOOST_TEST(peer.read() == "");
  await_no_connections();
  BOOST_TEST(node("tasks puppet").size() == 1U);
  node("kill puppet");
}

BOOST_AUTO_TEST_CASE(numbered_messages_reach_their_handlers_in_a_format_of_the_users) {
  Puppet shouter(node, "shouter", R"({"shouts": true})");
  const int port = shouter.listen({{"framing", "u16be"}});
  for (const char* bad : {"\2", "\2\1", "\4\3only sent to clients"}) {
    Peer peer(port);
    peer.send(u16be("\2\1hey") + u16be(bad) + u16be("\2\1too late"));
    BOOST_TEST(peer.read() == u16be("\4\3hey!"));
  }
  BOOST_TEST(contains(shouter.events(6), "closed bad_frame"));
}

BOOST_AUTO_TEST_CASE(half_open_stays_writable_until_it_is_closed) {
  Peer peer(puppet.listen({{"half_open", true}}));
  peer.half_close();
  puppet.events(2);
  BOOST_TEST(puppet("write late") == "1");
  puppet("close done");
  BOOST_TEST(peer.read() == "late");
  await_no_connections();
  BOOST_TEST(puppet.events() == "opened, closed peer_closed");
}

BOOST_AUTO_TEST_CASE(close_flushes_even_to_a_client_that_goes_on_sending) {
  Peer peer(puppet.listen({{"framing", "lines"}, {"close_timeout", "10m"}}));
  peer.send("!fill 20000000\n!close bye\nnever handled\n");
  puppet.events(2);
  peer.send(std::string(1'000'000, '\n'));
  BOOST_TEST(puppet("write more") == "0");
  BOOST_TEST(peer.read().size() == 20'000'001U);
  BOOST_TEST(puppet.events() == "opened, closed bye");
}

BOOST_AUTO_TEST_CASE(close_gives_up_at_its_deadline) {
  Peer peer(puppet.listen({{"framing", "lines"}, {"close_timeout", "50ms"}}));
  peer.send("!fill 30000000\n!close bye\n");
  puppet.events(2);
  await_no_connections();
  BOOST_TEST(peer.read().size() < 30'000'000U);
}

BOOST_AUTO_TEST_CASE(a_stale_id_reaches_nobody) {
  const int port = puppet.listen();
  Peer(port).close();
  puppet.events(2);
  const Json stale = puppet.last();
  await_no_connections();
  Peer next(port);
  puppet.events(3);
  BOOST_TEST(puppet("write stale", {stale}) == "0");
  puppet("close stale", {stale});
  BOOST_TEST(puppet("write fresh") == "1");
  BOOST_TEST(next.read(6) == "fresh\n");
}

BOOST_AUTO_TEST_CASE(a_killed_service_loses_its_sockets_and_frees_its_port) {
  const int port = puppet.listen();
  Peer peer(port);
  peer.send("!write hello\nhalf");
  BOOST_TEST(peer.read(6) == "hello\n");
  BOOST_TEST(node("stat puppet")["sockets"] == 2);
  eventually([&] { return connections(node)[0]["buffered_in"] == 4; });
  const Json shown = node("netstat puppet");
  BOOST_TEST(shown["listeners"][0]["clients"] == 1);
  BOOST_TEST(shown["listeners"][0]["received"].is_null());
  BOOST_TEST(shown["connections"][0]["owner"] == "puppet");
  BOOST_TEST(shown["connections"][0]["received"] == 17);
  BOOST_TEST(shown["connections"][0]["sent"] == 6);
  BOOST_TEST(node("netstat logger")["connections"].empty());

  node("kill puppet");
  BOOST_TEST(peer.read() == "");
  peer.close();
  eventually([&] { return node("netstat")["listeners"].empty() && connections(node).empty(); });
  node(fmt::format(R"(launch echo --config {{"listen": "{}"}})", port));
  BOOST_TEST(Peer(port).ask("again") == "again");
}

BOOST_AUTO_TEST_CASE(what_cannot_listen_says_why) {
  const int port = launch_echo(node);
  const TempDir second;
  write_text(second / "node.toml", fmt::format("node.modules = ['{}/modules']\n[[service]]\nmodule = 'echo'\n"
                                               "config.listen = '127.0.0.1:{}'",
                                               build_dir().string(), port));
  const Ran ran = run_molt({"run", second / "node.toml"});
  BOOST_TEST(ran.status == 1);
  BOOST_TEST(contains(ran.err, fmt::format("cannot listen on 127.0.0.1:{}: Address already in use", port)));
  BOOST_TEST(contains(puppet.error("Open", {{"address", "tls://0"}}), "needs a certificate"));
  BOOST_TEST(
      contains(puppet.error("Open", {{"address", "0"}, {"net", {{"certificate", "a"}, {"key", "b"}}}}), "tls://"));
  BOOST_TEST(contains(puppet.error("Open", {{"address", "0"}, {"net", {{"max_frame", 0}}}}), "max_frame"));
  BOOST_TEST(contains(puppet.error("Open", {{"address", "0"}, {"net", {{"close_timeout", "25h"}}}}), "close_timeout"));
  BOOST_TEST(contains(puppet.error("Open", {{"address", "ws://0"}, {"net", {{"page", "gone.html"}}}}), "gone.html"));
}

BOOST_AUTO_TEST_CASE(the_proxy_header_gives_the_address_and_is_required) {
  const int port = launch_echo(node, "", {{"proxy_protocol", true}});
  Peer proxied(port);
  proxied.send("PROXY TCP4 192.0.2.7 192.0.2.1 4000 80\r\nhello");
  BOOST_TEST(proxied.read(5) == "hello");
  BOOST_TEST(connections(node)[0]["peer"] == "192.0.2.7:4000");
  BOOST_TEST(Peer(port).ask("no header here") == "");
  BOOST_TEST(node("netstat")["listeners"][0]["refused"] == 1);
}

BOOST_AUTO_TEST_CASE(a_shutdown_stops_accepting_first_and_flushes_last) {
  NodeProcess stopping({}, {Puppet::module()});
  const int port = Puppet(stopping, "puppet").listen();
  Peer peer(port);
  peer.send("!fill 10000000\n!block\n");
  BOOST_TEST(peer.read(1) == "x");
  stopping("shutdown");
  eventually([&] { return stopping("netstat")["listeners"].empty(); });
  BOOST_TEST(contains(thrown_by([&] { const Peer late(port); }), "refused"));
  BOOST_TEST(connections(stopping)[0]["state"] == "open");
  stopping.ctl({"signal", "puppet", "1"});
  BOOST_TEST(peer.read().size() == 10'000'000U);
  BOOST_TEST(stopping.process().wait() == 0);
}

BOOST_AUTO_TEST_CASE(a_trace_shows_a_frame_as_text_if_it_is_printable) {
  Peer client(puppet.listen());
  node("trace puppet on");
  client.send("hello\n\xff\1\n");
  node.await_log(R"("kind":"event","message":"NetFrame")");
  node.await_log(R"("data":"hello")");
  node.await_log(R"("data":[255,1])");
}

BOOST_AUTO_TEST_SUITE_END()
