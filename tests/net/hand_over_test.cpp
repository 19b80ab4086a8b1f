#include "peers.hpp"

BOOST_FIXTURE_TEST_SUITE(hand_over_test, molt::test::Stage)
using namespace molt::test;

BOOST_AUTO_TEST_CASE(queued_frames_half_a_frame_and_the_close_follow_the_connection) {
  Puppet next(node, "next");
  Peer peer(puppet.listen());
  peer.send("one\n!block\n!hand next\ntwo\nthree\nfo");
  eventually([&] { return node("stat puppet")["mailbox"] == 3; });
  node("signal puppet 1");
  next.events(3);
  peer.send("ur\n");
  peer.close();
  BOOST_TEST(next.events(5) == "opened, two, three, four, closed peer_closed");
  BOOST_TEST(puppet.events(3) == "opened, one, released peer_closed");
}

BOOST_AUTO_TEST_CASE(frames_keep_their_order_while_two_services_pass_a_connection_back_and_forth) {
  Puppet a(node, "a", R"({"counts": true})");
  const Puppet b(node, "b", R"({"counts": true})");
  Peer peer(a.listen());
  std::string sent;
  std::string expected;
  for (int i = 0; i < 2000; ++i) {
    sent += fmt::format("{}\n!hand {}\n", i, i % 2 == 0 ? "b" : "a");
    expected += fmt::format("{}:{}\n", i / 2, i);
  }
  peer.send(sent);
  peer.half_close();
  BOOST_TEST((peer.read() == expected));
}

BOOST_AUTO_TEST_CASE(a_hand_over_that_fails_changes_nothing) {
  Puppet other(node, "other");
  Peer peer(puppet.listen());
  peer.send("!pause\nheld\n");
  eventually([&] { return !connections(node).empty() && connections(node)[0]["state"] == "paused"; });
  BOOST_TEST(puppet("hand nobody") == "no_service");
  BOOST_TEST(puppet("hand other@elsewhere") == "unreachable");
  BOOST_TEST(other("hand other", {puppet.last()}) == "refused");
  BOOST_TEST(other("unpause", {puppet.last()}) == "0");
  BOOST_TEST(puppet.events() == "opened");
  BOOST_TEST(puppet("unpause") == "1");
  BOOST_TEST(puppet.events(2) == "opened, held");
  BOOST_TEST(other.events() == "");
}

BOOST_AUTO_TEST_CASE(a_pause_holds_queued_frames_and_the_close) {
  Peer peer(puppet.listen());
  peer.send("!block\n!pause\none\ntwo\n");
  peer.half_close();
  eventually([&] { return node("stat puppet")["mailbox"] == 4; });
  node("signal puppet 1");
  BOOST_TEST(puppet("write still here") == "1");
  BOOST_TEST(puppet.events() == "opened");
  puppet("unpause");
  BOOST_TEST(puppet.events(4) == "opened, one, two, closed peer_closed");
  BOOST_TEST(peer.read() == "still here\n");
}

BOOST_AUTO_TEST_CASE(a_connection_ends_with_its_new_owner_and_not_its_old_one) {
  Puppet next(node, "next");
  Puppet last(node, "last");
  Peer peer(puppet.listen());
  peer.send("!hand next\n!hand last\n");
  last.events(1);
  node("kill next");
  peer.send("!write alive\n");
  BOOST_TEST(peer.read(6) == "alive\n");
  node("kill last");
  BOOST_TEST(peer.read() == "");
  BOOST_TEST(puppet.events(2) == "opened, released owner_exited");
}

BOOST_AUTO_TEST_SUITE_END()
