#include "common.hpp"

BOOST_AUTO_TEST_SUITE(examples_test)
using namespace molt::test;

BOOST_AUTO_TEST_CASE(counters_add_and_call_each_other) {
  TestNode node;
  node("launch counter --name a");
  node("launch counter --name b");
  BOOST_TEST(node(R"(call a Add {"amount": 5})") == 5);
  BOOST_TEST(node("call a Add") == 6);
  BOOST_TEST(node(R"(call b AddLater {"target": "a", "ms": 5})") == 8);
  BOOST_TEST(node("state a") == Json({{"sum", 8}}));
  BOOST_TEST(contains(node.error(R"(call b AddLater {"target": "nobody"})"), "handler_failed: no_service"));
}

BOOST_AUTO_TEST_CASE(the_c_module_counts_and_keeps_its_count_through_an_upgrade) {
  NodeProcess node({}, {build_dir() / "modules/tally.so"});
  node("launch tally --name t");
  BOOST_TEST(node("call t Bump") == 1);
  write_text(node.dir / "modules/tally.so", read_text(build_dir() / "modules/tally.so") + "another build");
  BOOST_TEST(node("upgrade tally")["moved"] == 1);
  BOOST_TEST(node.ctl({"call", "t", "Bump"}).out == "2\n");
}

BOOST_AUTO_TEST_CASE(an_auction_tells_its_audience_who_won) {
  TestNode node;
  node(R"(launch auction --name lot --config {"silence": "1h"})");
  node(R"(call lot Bid {"bidder": "Ada", "cents": 5})");
  BOOST_TEST(node.error(R"(call lot Bid {"bidder": "Bob", "cents": 5})") == "too_low: beat 5");
  auto winner = std::async(std::launch::async, [&] { return node("call lot AwaitWinner --timeout 1m"); });
  eventually([&] { return node("state lot")["audience"].size() == 1; });
  node("send lot Close");
  BOOST_TEST(winner.get() == Json({{"bidder", "Ada"}, {"cents", 5}}));
}

BOOST_AUTO_TEST_SUITE_END()
