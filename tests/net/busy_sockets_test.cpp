// A plain TCP connection changes how it waits for input after its first few reads, and several threads can share the
// sockets. A client sees neither.
#include "site.hpp"

BOOST_FIXTURE_TEST_SUITE(busy_sockets_test, molt::test::Stage)
using namespace molt::test;

namespace {

Peer busy_peer(int port) {
  Peer peer(port);
  for (int i = 0; i < 10; ++i) {
    peer.send("!write hello\n");
    BOOST_TEST_REQUIRE(peer.read_until("\n") == "hello\n");
  }
  return peer;
}

}  // namespace

BOOST_AUTO_TEST_CASE(an_end_that_comes_with_the_last_input_is_seen) {
  const int port = puppet.listen({{"framing", "lines"}, {"close_timeout", "10m"}});
  for (int round = 0; round < 20; ++round) {
    Peer peer = busy_peer(port);
    // So that both are in the kernel before the next read.
    if (round % 2 == 0) puppet("pause");
    peer.send("!write last\n");
    peer.half_close();
    if (round % 2 == 0) puppet("unpause");
    BOOST_TEST(peer.read() == "last\n");
  }
  await_no_connections();
}

BOOST_AUTO_TEST_CASE(input_that_waits_behind_a_pause_is_read_though_no_more_comes) {
  Peer peer = busy_peer(puppet.listen({{"framing", "lines"}, {"max_frame", 1'000'000}}));
  for (const std::size_t size : {1, 65'535, 65'536, 65'537, 131'072}) {
    const std::string text(size, 'x');
    puppet("pause");
    auto sent = std::async([&] { peer.send("!write " + text + "\n"); });
    puppet("unpause");
    BOOST_TEST((peer.read(size + 1) == text + "\n"));
    sent.get();
  }
}

BOOST_AUTO_TEST_CASE(input_goes_on_while_a_write_waits_for_the_client) {
  Peer peer = busy_peer(puppet.listen({{"framing", "lines"}, {"close_timeout", "10m"}}));
  for (int round = 1; round <= 2; ++round) {
    peer.send("!fill 20000000\n");
    eventually([&] { return connections(node)[0]["buffered_out"] > 0; });
    peer.send("meanwhile\n");
    eventually([&] { return occurrences(puppet.events(), "meanwhile") == static_cast<std::size_t>(round); });
    BOOST_TEST(peer.read(20'000'001).size() == 20'000'001U);
  }
  peer.send("!fill 20000000\n!close bye\n");
  BOOST_TEST(peer.read().size() == 20'000'001U);
}

BOOST_AUTO_TEST_CASE(a_descriptor_that_is_used_again_brings_nothing_of_its_last_connection) {
  const int port = puppet.listen({{"framing", "lines"}, {"close_timeout", "1ms"}});
  for (int round = 0; round < 30; ++round) {
    Peer peer = busy_peer(port);
    if (round % 3 == 0) puppet("close bye");
    if (round % 3 == 1) peer.send("!write unread\n");
  }
  await_no_connections();
}

BOOST_FIXTURE_TEST_CASE(a_connection_that_has_made_many_requests_can_become_a_websocket, SiteStage) {
  launch();
  Peer peer(port);
  for (int i = 1; i <= 10; ++i) BOOST_TEST(molt::test::ask(peer, get_request("/count")).body == std::to_string(i));
  BOOST_TEST(molt::test::ask(peer, upgrade_request()).status == 101);
  peer.send("\x81\x82\0\0\0\0hi"s);
  BOOST_TEST(peer.read(4) == "\x81\x02hi");
}

BOOST_AUTO_TEST_CASE(several_threads_share_the_connections_and_a_broadcast_reaches_them_all) {
  NodeProcess threaded("socket_threads = 4", {Puppet::module()});
  Puppet server(threaded, "server");
  const int port = server.listen();
  std::vector<std::future<Peer>> coming;
  for (int i = 0; i < 12; ++i)
    coming.push_back(std::async(std::launch::async, [port] {
      Peer peer(port);
      for (int request = 0; request < 100; ++request) {
        peer.send("!write hello\n");
        if (peer.read(6) != "hello\n") throw std::runtime_error("a wrong answer");
      }
      return peer;
    }));
  std::vector<Peer> peers;
  for (auto& each : coming) peers.push_back(each.get());
  std::vector<Json> ids;
  for (const Json& connection : connections(threaded)) ids.push_back(connection["id"]);
  BOOST_TEST(server("write all", ids) == "12");
  for (Peer& peer : peers) BOOST_TEST(peer.read(4) == "all\n");

  // Each thread's Poller is an epoll, and only those ask for EPOLLRDHUP.
  std::vector<std::size_t> polled;
  for (const auto& file : fs::directory_iterator(fmt::format("/proc/{}/fdinfo", threaded.process().pid()))) {
    if (const std::size_t count = occurrences(read_text(file.path()), "events: 8000201b")) polled.push_back(count);
  }
  BOOST_TEST(polled == std::vector<std::size_t>(4, 3));
}

BOOST_AUTO_TEST_SUITE_END()
