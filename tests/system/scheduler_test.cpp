#include "common.hpp"

BOOST_AUTO_TEST_SUITE(scheduler_test)
using namespace molt::test;

BOOST_AUTO_TEST_CASE(a_service_runs_on_one_thread_at_a_time_and_keeps_each_senders_order) {
  TestNode node("workers = 4", {fixture("first", "mover")});
  node("launch mover --name sink");
  for (int i = 0; i < 8; ++i)
    node(fmt::format(R"(send {} Stream {{"to": "sink"}})", std::string(node("launch mover"))));
  eventually([&] { return node("state sink")["common"]["counts"]["received"] > 5000; });
  BOOST_TEST(node("state sink")["common"]["counts"]["out_of_order"] == 0);
}

BOOST_AUTO_TEST_CASE(a_flooded_service_does_not_starve_others) {
  TestNode node("workers = 1\n" + puppet_entry("busy") + puppet_entry("other"));
  for (int i = 0; i < 100; ++i) node("send busy Churn");
  for (int i = 0; i < 20; ++i) BOOST_TEST(node(R"(call other Nap {"text": "served"})") == "served");
}

BOOST_AUTO_TEST_CASE(a_handler_that_sends_and_then_blocks_does_not_strand_its_receiver) {
  TestNode node(puppet_entry("a") + puppet_entry("b"));
  for (std::size_t round = 1; round <= 20; ++round) {
    node(R"(send a Block {"tell": "b"})");
    eventually([&] { return node("stat b")["messages"] == 1 + round; });  // `stat` wakes no worker
    node("signal a 1");
    node("call a Notes");
  }
}

BOOST_AUTO_TEST_CASE(a_full_mailbox_refuses_and_counts_requests_and_its_growth_is_logged) {
  TestNode node(puppet_entry("a") + puppet_entry("b", "mailbox_messages = 3000") +
                puppet_entry("c", "mailbox_bytes = '1KiB'"));
  block(node, "b");
  BOOST_TEST(node(R"(call a Burst {"to": "b", "count": 3100})") == 100);
  BOOST_TEST(contains(node.error("call b Notes"), "mailbox_full"));
  const Json stat = node("stat b");
  BOOST_TEST((stat["refused"] == 101 && stat["mailbox"] == 3000 && stat["peak"] == 3000));
  node.await_log("the mailbox of b has grown to 2048");
  BOOST_TEST(occurrences(node.log(), "the mailbox of b has grown") == 2U);
  node("signal b 1");

  block(node, "c");
  const std::string large = fmt::format(R"(send c Note {{"text": "{}"}})", std::string(600, 'x'));
  node(large);
  BOOST_TEST(contains(node.error(large), "mailbox_full"));
  node("signal c 1");
}

BOOST_AUTO_TEST_CASE(a_patient_sender_waits_for_room_and_loses_nothing) {
  TestNode node(puppet_entry("a") + puppet_entry("b", "mailbox_messages = 4"));
  block(node, "b");
  auto burst = error_later(node, R"(call a Burst {"to": "b", "count": 200, "patient": true} --timeout 60s)");
  eventually([&] { return node("stat b")["mailbox"] == 4; });
  node("signal b 1");
  BOOST_TEST(burst.get() == "(it succeeded)");
  eventually([&] { return node("stat b")["mailbox"] == 0; });
  const Words received = notes(node, "b");
  BOOST_REQUIRE(received.size() == 200U);
  for (std::size_t i = 0; i < received.size(); ++i) BOOST_REQUIRE(received[i] == std::to_string(i));
}

BOOST_AUTO_TEST_CASE(past_max_in_flight_requests_wait_and_replies_keep_their_order) {
  TestNode node(puppet_entry("a", "max_in_flight = 1") + puppet_entry("b"));
  block(node, "b");
  node(R"(send a AskForNote {"of": "b"})");
  node(R"(send a Note {"text": "waited"})");
  eventually([&] { return node("stat a")["calls"] == 1; });
  BOOST_TEST(node("state a")["notes"].empty());
  node("signal b 1");
  BOOST_TEST(notes(node, "a") == (Words{"noted", "replied", "waited"}));
}

BOOST_AUTO_TEST_CASE(killing_a_blocked_service_fails_its_queued_calls_at_once) {
  NodeProcess node(puppet_entry("a"));
  node("send a Forever");
  const std::string address = node("stat a")["address"];
  block(node, "a");
  auto queued = error_later(node, "call a Notes --timeout 60s");
  eventually([&] { return node("stat a")["mailbox"] == 1; });
  node("kill a");
  BOOST_TEST(contains(queued.get(), "service_exited"));
  BOOST_TEST(!contains(node.process().err(), "unwound"));
  node("signal " + address + " 1");
  eventually([&] { return contains(node.process().err(), "unwound"); });
}

BOOST_AUTO_TEST_CASE(killing_a_blocked_service_fails_its_kept_running_and_taken_calls_at_once) {
  TestNode node(puppet_entry("a"));
  const std::string address = node("stat a")["address"];
  std::vector<std::future<std::string>> calls;
  calls.push_back(error_later(node, "call a Keep --timeout 60s"));
  eventually([&] { return node("state a")["kept"].size() == 1; });
  block(node, "a");
  for (const char* message : {"Block", "Notes"}) {
    const Json queued = node("stat a")["mailbox"];
    calls.push_back(error_later(node, fmt::format("call a {} --timeout 60s", message)));
    eventually([&] { return node("stat a")["mailbox"] > queued; });
  }
  node("signal a 1");
  eventually([&] { return node("stat a")["mailbox"] == 1; });  // it has taken both, and blocks in the first
  node("kill a");
  for (auto& call : calls) BOOST_TEST(contains(call.get(), "service_exited"));
  node("signal " + address + " 1");
}

BOOST_AUTO_TEST_CASE(a_cancelled_timer_does_not_run_though_it_is_queued) {
  TestNode node(puppet_entry("a"));
  const std::uint64_t timer = node(R"(call a SetTimer {"period": "20ms"})");
  block(node, "a");
  eventually([&] { return node("stat a")["mailbox"] == 1; });
  node("signal a 1");
  // The timer falls due, many times over, while the handler that cancels it is running.

  BOOST_TEST(node(fmt::format(R"(call a Cancel {{"timer": {}, "blocked": "100ms"}})", timer)) == true);
  const std::size_t rung = notes(node, "a").size();
  node(R"(call a Nap {"time": "50ms"})");
  BOOST_TEST(notes(node, "a").size() == rung + 1);
  BOOST_TEST(node("stat a")["peak"] <= 3);
}

BOOST_AUTO_TEST_SUITE_END()
