#include "services/common.hpp"

BOOST_AUTO_TEST_SUITE(channel_test)
using namespace molt::test;

struct Listeners {
  Listeners() {
    node(R"(launch channel --name channel --config {"max_subscriptions": 3})");
    a = node("launch services_user --name a");
    node("launch services_user --name b");
    node(R"(call a Listen {"topic": "news"})");
    node(R"(call a Listen {"topic": "news"})");
    node(R"(call a Listen {"topic": "chat"})");
    node(R"(call b Listen {"topic": "news"})");
  }
  Json publish(const std::string& topic, const Json& value) {
    return node(call_of("channel", "Publish", {{"topic", topic}, {"value", value}}));
  }

  TestNode node;
  Json a;
};

BOOST_FIXTURE_TEST_CASE(each_subscriber_hears_its_topics_once_and_in_order, Listeners) {
  BOOST_TEST(publish("news", 1) == 2);
  BOOST_TEST(publish("chat", 2) == 1);
  BOOST_TEST(publish("nothing", 3) == 0);
  node(call_of("channel", "Unsubscribe", {{"topic", "news"}, {"subscriber", a}}));
  BOOST_TEST(publish("news", 4) == 1);
  eventually([&] { return node("state a")["heard"] == Json({1, 2}) && node("state b")["heard"] == Json({1, 4}); });
  node("stop a");  // it is still watched, for its other topic
  eventually([&] { return !node("state channel")["topics"].contains("chat"); });
}

BOOST_FIXTURE_TEST_CASE(a_subscriber_that_ends_is_dropped_also_after_an_upgrade, Listeners) {
  BOOST_TEST(upgrade_to_rebuilt(node, "channel") == 1);
  BOOST_TEST(contains(node.error(R"(call b Listen {"topic": "more"})"), "channel_full"));
  node("kill a");
  eventually([&] { return node("state channel")["topics"].size() == 1; });
  BOOST_TEST(node("state channel")["topics"]["news"].size() == 1U);
  node(R"(call b Listen {"topic": "more"})");

  node(call_of("channel", "Subscribe", {{"topic", "late"}, {"subscriber", a}}));
  eventually([&] { return !node("state channel")["topics"].contains("late"); });
  BOOST_TEST(contains(node.error("call channel Subscribe"), "name a subscriber"));
}

BOOST_AUTO_TEST_SUITE_END()
