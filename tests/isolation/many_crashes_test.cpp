#include <random>
#include <thread>

#include "rig.hpp"

BOOST_AUTO_TEST_SUITE(many_crashes_test)
using namespace molt::test;

BOOST_AUTO_TEST_CASE(a_thousand_crashes_at_random_points_leave_the_count_of_the_acknowledged_calls) {
  const int wanted = sanitized ? 50 : 1000;  // a process takes ten times as long to start there
  NodeProcess node("[[module]]\nname = 'fragile'\nisolate = true\n[[service]]\nmodule = 'hammer'\nname = 'hammer'\n",
                   {fragile_build("first")});
  node(R"(launch fragile --name a --config {"witness": "hammer"})");
  node(R"(call hammer Begin {"target": "a", "clients": 32, "odds": 400})");

  std::mt19937 random(1);
  for (int crashes = 0; crashes < wanted;) {
    eventually([&] { return generation_of(node)["crashes"] > crashes; });
    const Json generation = generation_of(node);
    crashes = generation["crashes"];
    if (random() % 8 == 0 && !generation["pid"].is_null()) kill(generation["pid"], SIGKILL);
  }

  const Json tally = node("call hammer Finish --timeout 60s");
  BOOST_TEST_MESSAGE(tally.dump());
  BOOST_TEST(tally["outcomes"] == Json::array());
  BOOST_TEST(tally["acknowledged"] > 10 * wanted);
  BOOST_TEST(status_of(node)["count"] == tally["acknowledged"]);
  BOOST_TEST((tally["seen"] == tally["acknowledged"] && tally["wrongly_seen"] == 0));
}

BOOST_AUTO_TEST_SUITE_END()
