#include "services/common.hpp"

BOOST_AUTO_TEST_SUITE(datacenter_test)
using namespace molt::test;

BOOST_AUTO_TEST_CASE(values_are_set_read_and_removed) {
  TestNode node;
  node("launch datacenter --name d");
  BOOST_TEST(node(R"(call d Get {"key": "k"})").is_null());
  node(R"(call d Set {"key": "k", "value": [1, "two"]})");
  BOOST_TEST(node(R"(call d Get {"key": "k"})") == Json({1, "two"}));
  BOOST_TEST(node(R"(call d Wait {"key": "k"})") == Json({1, "two"}));
  node(R"(call d Set {"key": "k", "value": null})");
  BOOST_TEST(node.error(R"(call d Wait {"key": "k", "timeout": "5ms"})") == "timeout: 'k' was not set in time");
  BOOST_TEST(node("state d")["values"].empty());
  BOOST_TEST(node("state d")["waiters"].empty());
}

BOOST_AUTO_TEST_CASE(waiters_and_limits_outlast_an_upgrade) {
  TestNode node;
  node(R"(launch datacenter --name datacenter --config {"max_waiters": 2, "max_bytes": 1000})");
  node("launch services_user --name user");
  node(call_of("datacenter", "Set", {{"key", "big"}, {"value", std::string(600, 'x')}}));
  for (int i = 0; i < 2; ++i) node(R"(send user Await {"key": "k"})");
  eventually([&] { return node("state datacenter")["last_ticket"] == 2; });
  BOOST_TEST(upgrade_to_rebuilt(node, "datacenter") == 1);

  BOOST_TEST(contains(node.error(R"(call datacenter Wait {"key": "other"})"), "datacenter_full: max_waiters"));
  const std::string second = call_of("datacenter", "Set", {{"key", "second"}, {"value", std::string(600, 'x')}});
  BOOST_TEST(contains(node.error(second), "datacenter_full"));
  node(R"(call datacenter Set {"key": "big"})");
  node(second);

  node(R"(call datacenter Set {"key": "k"})");  // null wakes nobody
  node(R"(call datacenter Set {"key": "k", "value": 5})");
  eventually([&] { return node("state user")["heard"] == Json({5, 5}); });
}

BOOST_AUTO_TEST_SUITE_END()
