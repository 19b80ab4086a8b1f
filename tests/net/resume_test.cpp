// What resume() does with sockets takes effect only if the move is committed.
#include "peers.hpp"
#include "system/common.hpp"

BOOST_FIXTURE_TEST_SUITE(resume_test, molt::test::Stage)
using namespace molt::test;

namespace {

Json order(const std::string& what, const Json& to = {}) {
  return {{"what", what}, {"to", to.is_null() ? Json::array() : Json::array({to})}};
}

/// Moves only "puppet", whose new resume() carries out the orders.
Json upgrade_with(Stage& stage, const Json& orders, bool throws) {
  stage.puppet.call("OnResume", {{"orders", orders}, {"throws", throws}});
  install_variant(stage.node, fixture("net", "puppet"), 1);
  return stage.node.respond("upgrade puppet --only puppet --timeout 60s");
}

}  // namespace

BOOST_AUTO_TEST_CASE(a_resume_that_throws_leaves_every_socket_as_it_was) {
  Puppet other(node, "other");
  const int port = puppet.listen();
  const Json listener = node("netstat")["listeners"].at(0)["id"];
  const int others_port = other.listen();
  Peer peer(port);
  puppet.events(1);
  const Json orders = {order("write ghost"),
                       order("pause"),
                       order("hand other"),
                       order("close ghost"),
                       order("close", listener),
                       order(fmt::format("listen {}", port)),
                       order(fmt::format("listen {}", free_port())),
                       order(fmt::format("connect {}", others_port))};
  BOOST_TEST(contains(upgrade_with(*this, orders, true).dump(), "on purpose"));

  eventually([&] { return node("netstat puppet")["listeners"].size() == 1; });
  BOOST_TEST(node("netstat puppet")["listeners"].at(0)["id"] == listener);
  peer.send("!write real\n");
  BOOST_TEST(peer.read_until("\n") == "real\n");
  const Peer second(port);
  BOOST_TEST(puppet.events(2) == "opened, opened");
  BOOST_TEST(other.events().empty());
}

BOOST_AUTO_TEST_CASE(a_resume_that_succeeds_writes_hands_over_and_may_listen_again_on_the_same_port) {
  Puppet other(node, "other");
  const int port = puppet.listen({{"framing", "raw"}});
  const Json listener = node("netstat")["listeners"].at(0)["id"];
  Peer peer(port);
  puppet.events(1);
  const Json orders = {order("write hello"), order("hand other"), order("close", listener),
                       order(fmt::format("listen {}", port))};
  BOOST_TEST(upgrade_with(*this, orders, false)["ok"] == true);

  BOOST_TEST(peer.read(5) == "hello");
  BOOST_TEST(other.events(1) == "opened");
  eventually([&] { return node("netstat")["listeners"].size() == 1; });
  Peer second(port);
  second.send("a\nb\n");
  BOOST_TEST(puppet.events(4) == "opened, opened, a, b");
  BOOST_TEST(contains(other.error("Open", {{"address", std::to_string(port)}}), "in use"));
}

BOOST_AUTO_TEST_SUITE_END()
