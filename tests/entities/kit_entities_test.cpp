// Through the test kit's public surface, as a user's own tests would go.
#include "../../examples/market/messages.hpp"
#include "rig.hpp"

BOOST_AUTO_TEST_SUITE(kit_entities_test)
using namespace molt;
using namespace molt::test;

namespace {

testing::Options market_options() {
  return {.modules = {build_dir() / "modules"},
          .entities = {{.module = "market_player", .name = "player"}, {.module = "market_listing", .name = "listing"}}};
}

}  // namespace

BOOST_AUTO_TEST_CASE(an_auction_is_right_through_a_crash_at_any_commit) {
  using namespace market;
  testing::Node node(market_options());
  std::uint64_t crashes = 0;
  for (const testing::Crash when : {testing::Crash::before_write, testing::Crash::after_write}) {
    for (std::uint64_t commit = 1;; ++commit) {
      const auto player = [&](const char* name) { return fmt::format("player/{}{}", name, crashes); };
      for (const char* name : {"ann", "bob", "cy"}) node.call(player(name), Join{});
      const std::uint64_t first = node.commits();
      node.crash_at_commit(commit, when);
      const std::string listing = fmt::format("ann{}-1", crashes);
      node.send(player("ann"), Sell{"sword", 10, 1min});
      node.run();
      for (const auto& [name, gold] : {std::pair{"bob", 20}, {"cy", 30}, {"bob", 25}}) {
        node.send(player(name), Bid{listing, gold});
        node.advance(19s);
      }
      node.advance(1min);

      Belongings all;
      for (const char* name : {"ann", "bob", "cy"}) {
        Belongings own = node.call(player(name), Inventory{});
        all.gold += own.gold;
        all.items["sword"] += own.items["sword"];
      }
      BOOST_TEST((all.gold == 300 && all.items["sword"] == 3U), "commit " << commit);
      const bool has_crashed = node.commits() >= first + commit;
      node.crash_at_commit(0, when);
      if (!has_crashed) BOOST_TEST(node.call(player("ann"), Inventory{}).gold == 130);
      ++crashes;
      if (!has_crashed) break;
    }
  }
  BOOST_TEST(crashes > 20U);
}

BOOST_AUTO_TEST_CASE(a_late_bid_puts_off_the_end) {
  using namespace market;
  testing::Node node(market_options());
  for (const char* name : {"player/ann", "player/bob"}) node.call(name, Join{});
  const std::string listing = node.call("player/ann", Sell{"sword", 10, 1min});
  node.advance(55s);
  node.call("player/bob", Bid{listing, 10});
  node.restart();
  node.advance(9s);
  BOOST_TEST(node.call("player/bob", Inventory{}).items.at("sword") == 1U);
  node.advance(2s);
  BOOST_TEST(node.call("player/bob", Inventory{}).items.at("sword") == 2U);
}

BOOST_AUTO_TEST_CASE(a_crash_fails_the_call_and_spares_the_stand_ins) {
  using namespace vault;
  testing::Node node({.modules = {vault_build("first").parent_path()}, .entities = {{.module = "vault"}}});
  const testing::StandIn witness = node.stand_in("witness");
  node.launch("vault", "plain");
  node.crash_at_commit(1, testing::Crash::before_write);
  BOOST_TEST(contains(thrown_by([&] { node.call("vault/a", Add{1}); }), "service_exited"));
  node.crash_at_commit(1, testing::Crash::after_write);
  BOOST_TEST(contains(thrown_by([&] { node.call("vault/a", Add{10}); }), "service_exited"));
  BOOST_TEST((witness.received<Seen>().empty() && !node.is_running("plain")));
  BOOST_TEST(node.call("vault/a", Add{100}) == 110);
  BOOST_TEST(witness.received<Seen>().size() == 1U);
}

BOOST_AUTO_TEST_CASE(a_module_that_never_posts_can_save_now_and_then) {
  using Sum = std::map<std::string, std::int64_t>;
  testing::Node node({.modules = {build_dir() / "modules"}, .entities = {{.module = "tally", .save = 10s}}});
  for (int i = 0; i < 3; ++i) node.call("tally/a", vault::Bump{});
  node.advance(11s);
  node.call("tally/a", vault::Bump{});
  BOOST_TEST(node.commits() == 1U);
  node.restart();
  BOOST_TEST(node.state<Sum>("tally/a").begin()->second == 3);
  node.call("tally/a", vault::Bump{});
  node.stop("tally/a");
  BOOST_TEST(node.state<Sum>("tally/a").begin()->second == 4);
}

BOOST_AUTO_TEST_CASE(a_lone_node_has_claims_and_groups) {
  using namespace vault;
  testing::Node node({.modules = {vault_build("first").parent_path()}});
  for (const char* name : {"a", "b"}) {
    node.launch("vault", name);
    node.call(name, Do{"join", "pool"});
  }
  BOOST_TEST(node.call("a", Do{"claim", "boss"}) == "won");
  BOOST_TEST(node.call("b", Do{"claim", "boss"}) == "lost");
  node.call("boss@*", Add{100});
  for (int i = 0; i < 4; ++i) node.call("b", Do{"add_to", "pool@*", 1});
  BOOST_TEST((node.call("a", Read{}).gold == 102 && node.call("b", Read{}).gold == 2));

  node.stop("a");
  BOOST_TEST(contains(thrown_by([&] { node.call("boss@*", Read{}); }), "no_service"));
  BOOST_TEST(node.call("b", Do{"claim", "boss"}) == "won");
  node.call("b", Do{"leave", "pool"});
  BOOST_TEST(contains(thrown_by([&] { node.call("pool@*", Read{}); }), "no_service"));
}

BOOST_AUTO_TEST_SUITE_END()
