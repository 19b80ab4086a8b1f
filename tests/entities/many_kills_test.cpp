// A real node is killed again and again in the middle of transfers.
#include <csignal>
#include <random>
#include <thread>

#include "rig.hpp"

BOOST_AUTO_TEST_SUITE(many_kills_test)
using namespace molt::test;

BOOST_AUTO_TEST_CASE(no_gold_is_made_or_lost_and_no_acknowledged_transfer_is_forgotten) {
  constexpr int players = 8;
  const int kills = sanitized ? 10 : 200;
  NodeProcess node("[[entity]]\nmodule = 'vault'\nidle = '5ms'\n", {vault_build("first")});
  std::array<std::array<std::uint64_t, players>, players> acknowledged{};
  std::atomic<std::uint64_t> transfers = 0;
  std::mt19937 random(std::random_device{}());
  int kills_with_posts_pending = 0;

  for (int kill = 0; kill < kills; ++kill) {
    const std::uint64_t enough = transfers + 4 + (random() % 20);
    const auto pay_until_killed = [&](int first, unsigned seed) {
      try {
        for (std::mt19937 own(seed);; ++transfers) {
          const auto from = first + (own() % 2);
          const auto to = own() % players;
          acknowledged.at(from).at(to) = node(fmt::format(R"(call vault/{} Pay {{"to": "{}", "gold": 3}})", from, to));
        }
      } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the node is gone
      }
    };
    std::vector<std::jthread> payers;
    for (int first = 0; first < players; first += 2) payers.emplace_back(pay_until_killed, first, random());
    // Not an assertion, since the payers would wait for ever behind it.
    for (const auto deadline = std::chrono::steady_clock::now() + patience;
         transfers < enough && std::chrono::steady_clock::now() < deadline;)
      std::this_thread::sleep_for(100us);
    node.process().signal(SIGKILL);
    node.process().wait();
    payers.clear();
    BOOST_TEST_REQUIRE(transfers >= enough);
    node.start();
    const Json posts = node("posts");
    kills_with_posts_pending += posts["pending"] != 0 || node("entities vault")["live"] != 0 ? 1 : 0;
  }

  eventually([&] { return node("posts")["pending"] == 0; });
  std::vector<Json> books;
  for (int player = 0; player < players; ++player) books.push_back(node(fmt::format("call vault/{} Read", player)));
  audit_books(books, [&](int from, int to) { return acknowledged.at(from).at(to); });
  BOOST_TEST(node("posts")["failed"] == 0);
  BOOST_TEST_MESSAGE(kills << " kills, " << kills_with_posts_pending << " seen to leave posts; " << transfers
                           << " transfers");
}

BOOST_AUTO_TEST_SUITE_END()
