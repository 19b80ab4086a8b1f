// Runs the scripts of tests/clients, which use the JavaScript client as it is packaged.
#include <csignal>

#include "site.hpp"

BOOST_FIXTURE_TEST_SUITE(js_client_test, molt::test::SiteStage)
using namespace molt::test;

namespace {

Process run_script(const std::string& name, int port) {
  return run_node_js("tests/clients/" + name, {fmt::format("PORT={}", port)});
}

}  // namespace

BOOST_AUTO_TEST_CASE(requests_pushes_deadlines_and_states_are_as_the_manual_says) {
  launch({{"resume", "1min"}, {"max_frame", 1000}});
  Process script = run_script("client_test.mjs", port);
  BOOST_TEST(script.wait(300s) == 0, script.out() << script.err());
  BOOST_TEST(contains(script.out(), "# fail 0"));
  BOOST_TEST(!contains(events(), "never"));
  node.await_log("Act failed: the secret is 42");
  node.await_log("Act failed: store_failed: the secret is 42");
}

BOOST_AUTO_TEST_CASE(through_a_thousand_cuts_and_upgrades_both_sides_see_each_frame_once_and_in_order) {
  launch({{"resume", "1min"}});
  Process script = run_script("cuts.mjs", port);
  // The script goes on until it has been told that the upgrades are over, and has made all its cuts.
  for (std::uint64_t counted = 0; upgrades < 10 && script.running(); upgrade()) {
    eventually([&] { return node("state site")["counted"] > counted + 100 || !script.running(); });
    counted = node("state site")["counted"];
  }
  if (script.running()) script.signal(SIGUSR2);
  BOOST_TEST_REQUIRE(script.wait(300s) == 0, script.err());
  const Json seen = Json::parse(script.out());
  BOOST_TEST_MESSAGE(seen.dump());
  BOOST_TEST(seen["cuts"] >= 1000);
  BOOST_TEST(node("state site")["counted"] == seen["pushes"]);
  BOOST_TEST(node("state site")["out_of_order"] == 0);
  BOOST_TEST(events(2) == "opened molt.1, closed peer_closed");
}

BOOST_AUTO_TEST_SUITE_END()
