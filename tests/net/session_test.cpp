// molt.1, byte by byte, as docs/clients.md has it.
#include <csignal>
#include <molt/detail/printable.hpp>

#include "site.hpp"

BOOST_FIXTURE_TEST_SUITE(session_test, molt::test::SiteStage)
using namespace molt::test;

namespace {

std::string number(std::size_t size, char value) { return std::string(size - 1, '\0') + value; }

struct SessionPeer : WebSocketPeer {
  explicit SessionPeer(int port) : WebSocketPeer(port, "other, molt.1") {}

  /// Gives the token.
  std::string begin() {
    send_frame("\x01");
    return read_frame().second.substr(1, 32);
  }
  void resume(const std::string& token, char attempt, char received) {
    send_frame("\x01" + token + number(4, attempt) + number(8, received));
  }
  std::string next() { return read_frame().second; }
};

}  // namespace

BOOST_AUTO_TEST_CASE(each_side_goes_on_from_the_others_count_and_the_old_socket_is_displaced) {
  launch({{"resume", "1min"}, {"max_frame", 100}, {"max_clients", 1}});
  SessionPeer first(port);
  BOOST_TEST(first.answer.has("Sec-WebSocket-Protocol: molt.1"));
  const std::string token = first.begin();
  for (const std::string frame : {"\x04one", "\x04two"}) {
    first.send_frame(frame);
    BOOST_TEST(first.next() == frame);
  }
  first.send_frame("\x06");
  BOOST_TEST(first.next() == "\x05" + number(8, 2));

  SessionPeer second(port);
  second.resume(token, 2, 1);
  BOOST_TEST(second.next() == "\x02" + token + number(8, 2) + number(4, 100));
  BOOST_TEST(second.next() == "\x04two");
  BOOST_TEST(first.read_close() == "(cut)");
  second.send_frame("\x03\xe8", WebSocketPeer::closing);
  BOOST_TEST(events(2) == "opened molt.1, closed peer_closed");
  await_no_connections();
}

BOOST_AUTO_TEST_CASE(the_place_that_is_kept_for_a_resume_lets_no_newcomer_in) {
  launch({{"resume", "1min"}, {"max_clients", 1}});
  SessionPeer first(port);
  first.begin();
  SessionPeer second(port);
  second.send_frame("\x01");
  BOOST_TEST(second.read_frame().first == 0);
  BOOST_TEST(events(1) == "opened molt.1");
}

BOOST_AUTO_TEST_CASE(a_hello_that_is_late_or_wrong_does_the_session_no_harm) {
  launch({{"resume", "1min"}});
  const std::string token = SessionPeer(port).begin();
  SessionPeer current(port);
  current.resume(token, 5, 0);
  current.next();
  std::string guess = token;
  guess.back() ^= 1;
  for (const auto& [given, attempt, received, outcome] :
       std::vector<std::tuple<std::string, char, char, std::string>>{{token, 4, 0, "(cut)"},
                                                                     {token, 6, 1, "bad_frame"},
                                                                     {guess, 7, 0, "expired"},
                                                                     {"short", 8, 0, "bad_frame"}}) {
    SessionPeer other(port);
    other.resume(given, attempt, received);
    BOOST_TEST(other.read_close() == outcome);
  }
  current.send_frame("\x04still");
  BOOST_TEST(current.next() == "\x04still");
  BOOST_TEST(events() == "opened molt.1");
  BOOST_TEST(SessionPeer(port).begin() != token);
}

BOOST_AUTO_TEST_CASE(a_token_expires_and_is_never_logged) {
  node("loglevel debug");
  launch({{"resume", "100ms"}});
  node("trace site on");
  const std::string token = SessionPeer(port).begin();
  BOOST_TEST(events(2) == "opened molt.1, closed expired");
  SessionPeer late(port);
  late.resume(token, 1, 0);
  BOOST_TEST(late.read_close() == "expired");
  node.await_log("its session has expired");
  const std::string hex =
      fmt::format("{:02x}", fmt::join(std::basic_string<unsigned char>(token.begin(), token.end()), ""));
  for (const std::string& form : {token, molt::detail::printable(token), hex}) BOOST_TEST(!contains(node.log(), form));
}

BOOST_AUTO_TEST_CASE(a_breach_ends_the_session) {
  launch({{"resume", "1min"}, {"max_frame", 10}});
  std::size_t count = 0;
  for (const auto& [frame, reason] :
       std::vector<std::pair<std::string, std::string>>{{"", "bad_frame"},
                                                        {"\x01", "bad_frame"},
                                                        {"\x63", "bad_frame"},
                                                        {"\x04\xff", "bad_frame"},
                                                        {"\x05" + number(8, 1), "bad_frame"},
                                                        {"\x05", "bad_frame"},
                                                        {"\x04" + std::string(11, 'x'), "frame_too_large"}}) {
    SessionPeer peer(port);
    peer.begin();
    peer.send_frame(frame);
    BOOST_TEST(peer.read_close() == reason);
    BOOST_TEST(events(count += 2).ends_with("closed " + reason));
  }
  await_no_connections();
}

BOOST_AUTO_TEST_CASE(what_is_written_while_the_client_is_away_waits_until_the_buffer_runs_out) {
  node.install(Puppet::module());
  Puppet puppet(node, "puppet");
  const int own_port = puppet.listen({{"resume", "1h"}, {"max_buffered", 1000}}, "ws");
  const auto await_detached = [&] {
    eventually([&] { return connections(node).size() == 1 && connections(node)[0]["state"] == "detached"; });
  };
  const std::string token = SessionPeer(own_port).begin();
  await_detached();
  puppet("write meanwhile");
  SessionPeer back(own_port);
  back.resume(token, 1, 0);
  back.next();
  BOOST_TEST(back.next() == "\x03meanwhile");
  back.close();
  await_detached();
  eventually([&] { return puppet("fill 400") == "0"; });
  BOOST_TEST(puppet.events(2) == "opened/playmolt.1, closed slow_reader");
  await_no_connections();
}

BOOST_AUTO_TEST_CASE(a_node_that_stops_waits_for_the_last_ack_and_then_gives_the_reason) {
  NodeProcess process(
      fmt::format("[[service]]\nmodule = 'site'\nconfig = {{ listen = 'ws://{}', net.resume = '1min' }}\n", port),
      {fixture("net", "site")});
  SessionPeer(port).begin();  // one that is away holds nothing up
  SessionPeer peer(port);
  peer.begin();
  peer.send_frame("\x04last");
  BOOST_TEST(peer.next() == "\x04last");
  process.process().signal(SIGTERM);
  BOOST_TEST(peer.next() == "\x06");
  peer.send_frame("\x06");
  BOOST_TEST(peer.next() == "\x05" + number(8, 1));
  peer.send_frame("\x05" + number(8, 1));
  BOOST_TEST(peer.read_close() == "owner_exited");
  BOOST_TEST(process.process().wait() == 0);
}

BOOST_AUTO_TEST_CASE(a_client_that_says_no_hello_is_closed_and_no_service_hears_of_it) {
  launch({{"resume", "1min"}, {"handshake_timeout", "1s"}});
  BOOST_TEST(SessionPeer(port).read_close() == "(cut)");
  BOOST_TEST(events().empty());
}

BOOST_AUTO_TEST_CASE(subprotocols_are_offered_and_chosen) {
  launch({{"subprotocols", {"best", "good"}}});
  BOOST_TEST(WebSocketPeer(port, "good,best").answer.has("Sec-WebSocket-Protocol: best"));
  BOOST_TEST(!contains(WebSocketPeer(port, "molt.1, Best").answer.head, "Sec-WebSocket-Protocol"));
  events(4);

  node.install(Puppet::module());
  Puppet puppet(node, "puppet");
  puppet.call("Connect", {{"address", fmt::format("ws://{}", port)}, {"net", {{"subprotocols", {"other", "good"}}}}});
  BOOST_TEST(events(5).ends_with("opened good"));
  BOOST_TEST(puppet.events(1) == "openedgood");
}

BOOST_AUTO_TEST_SUITE_END()
