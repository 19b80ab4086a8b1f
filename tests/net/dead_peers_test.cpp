#include <molt/net_messages.hpp>

#include "net/liveness.hpp"
#include "site.hpp"

BOOST_FIXTURE_TEST_SUITE(dead_peers_test, molt::test::Stage)
using namespace molt::test;
using molt::host::net::Liveness;
using Verdict = Liveness::Verdict;

BOOST_AUTO_TEST_CASE(by_default_a_dead_websocket_is_found_within_half_a_minute) {
  Liveness liveness;
  int checks = 1;
  while (liveness.check({.read = 1, .written = 100UL * checks}, 0, true) != Verdict::dead) ++checks;
  BOOST_TEST((checks * molt::NetOptions().ping_interval == 30s));
}

BOOST_AUTO_TEST_CASE(silence_is_excused_while_a_backlog_is_being_taken_or_nothing_is_read) {
  Liveness slow;
  for (std::uint64_t left = 900'000; left > 0; left -= 100'000)
    BOOST_TEST((slow.check({.written = 1'000'000}, left, true) == Verdict::ping));
  BOOST_TEST((slow.check({.written = 1'000'000}, 100'000, true) == Verdict::dead));

  Liveness paused;
  for (const bool is_reading : {false, false, false, true})
    BOOST_TEST((paused.check({}, 0, is_reading) == Verdict::ping));
  BOOST_TEST((paused.check({}, 0, true) == Verdict::dead));
}

BOOST_AUTO_TEST_CASE(a_websocket_that_answers_no_ping_is_closed) {
  WebSocketPeer peer(puppet.listen({{"ping_interval", "50ms"}}, "ws"));
  BOOST_TEST(peer.read_frame().first == WebSocketPeer::ping);
  BOOST_TEST(puppet.events(2) == "opened/play, closed unresponsive");
  await_no_connections();
}

BOOST_AUTO_TEST_CASE(one_that_answers_stays_until_it_is_idle) {
  WebSocketPeer peer(puppet.listen({{"ping_interval", "1s"}, {"idle_timeout", "4s"}}, "ws"));
  for (auto frame = peer.read_frame(); frame.first == WebSocketPeer::ping; frame = peer.read_frame())
    peer.send_frame(frame.second, WebSocketPeer::pong);
  BOOST_TEST(puppet.events(2) == "opened/play, closed idle");
}

BOOST_AUTO_TEST_CASE(one_that_pings_stays_though_it_takes_no_pong) {
  WebSocketPeer peer(puppet.listen({{"ping_interval", "1s"}, {"max_buffered", "64MiB"}}, "ws"));
  puppet.events(1);
  puppet("fill 12000000");
  eventually([&] {
    peer.send_frame("", WebSocketPeer::ping);
    return connections(node).empty() || connections(node)[0]["age_s"] >= 5;
  });
  BOOST_TEST(puppet.events() == "opened/play");
}

BOOST_AUTO_TEST_CASE(keepalive_finds_a_tcp_peer_that_has_vanished_with_or_without_writes) {
  const int port = puppet.listen({{"keepalive", "2s"}});
  std::array peers{Peer(port), Peer(port)};
  puppet.events(2);
  for (Peer& peer : peers) peer.vanish();
  puppet("write anybody");
  BOOST_TEST(puppet.events(4) ==
             "opened, opened, closed error: Connection timed out, closed error: Connection timed out");
}

BOOST_AUTO_TEST_SUITE_END()
