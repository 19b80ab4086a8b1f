#include "common.hpp"

BOOST_AUTO_TEST_SUITE(supervision_test)
using namespace molt::test;

std::string address_of(NodeFolder& node, const std::string& name) {
  const Json outcome = node.respond("stat " + name);
  return outcome["ok"] == true ? outcome["result"]["address"] : "";
}

void await_restart(NodeFolder& node, const std::string& name, const std::string& command) {
  const std::string before = address_of(node, name);
  node(command);
  eventually([&] {
    const std::string now = address_of(node, name);
    return !now.empty() && now != before;
  });
}

BOOST_AUTO_TEST_CASE(each_policy_restarts_after_the_ends_that_it_names) {
  TestNode node(puppet_entry("never") + puppet_entry("failing", "restart = 'on_failure'\nrestart_delay = '1ms'") +
                puppet_entry("always", "restart = 'always'\nrestart_delay = '20ms'"));
  node(R"(call failing Claim {"name": "alias"})");
  await_restart(node, "failing", R"(send failing Quit {"failure": "broken"})");
  await_restart(node, "failing", "kill failing");
  BOOST_TEST(address_of(node, "alias") == address_of(node, "failing"));
  node("stop failing");
  node("kill never");
  await_restart(node, "always", "stop always");
  BOOST_TEST(address_of(node, "failing") + address_of(node, "never") == "");
}

BOOST_AUTO_TEST_CASE(an_exception_fails_only_its_call_unless_it_is_made_fatal) {
  TestNode node(puppet_entry("tough") + puppet_entry("frail", "on_exception = 'fatal'"));
  for (const char* name : {"tough", "frail"})
    BOOST_TEST(contains(node.error(fmt::format("call {} Throw", name)), "handler_failed"));
  node.await_log("[frail] ended: Throw failed");
  BOOST_TEST(contains(node.log(), "[tough] Throw failed: the puppet has tripped"));
  BOOST_TEST(node("stat tough")["errors"] == 1);
  eventually([&] { return address_of(node, "frail").empty(); });
}

BOOST_AUTO_TEST_CASE(restarts_back_off_and_a_critical_service_that_gives_up_fails_the_node) {
  NodeProcess node(
      puppet_entry("db", "restart = 'on_failure'\nrestart_delay = '5ms'\nrestart_limit = 2\ncritical = true"));
  for (int i = 0; i < 2; ++i) await_restart(node, "db", R"(send db Quit {"failure": "disk gone"})");
  node(R"(send db Quit {"failure": "disk gone"})");
  BOOST_TEST(node.process().wait() == 1);
  for (const char* line : {"restarting it in 5ms", "restarting it in 10ms", "giving up after 2 restarts"})
    BOOST_TEST(contains(node.log(), line));
}

BOOST_AUTO_TEST_SUITE_END()
