#include "stage.hpp"

BOOST_FIXTURE_TEST_SUITE(calls_test, molt::test::Stage)
using namespace molt::test;
using namespace puppet;

BOOST_AUTO_TEST_CASE(a_message_taken_by_reference_outlives_its_handlers_suspension) {
  const std::string text(100, 'x');
  send(a, Nap{20ms, text});
  BOOST_TEST(call(a, Nap{10ms, "short"}) == "short");
  advance(10ms);
  BOOST_TEST(notes(a) == "short," + text);
}

BOOST_AUTO_TEST_CASE(several_calls_are_under_way_at_once) {
  launch("puppet", "c");
  const auto began = now();
  BOOST_TEST(call(a, Relay{{"b", "nobody", "c", "x@elsewhere"}, {50ms, "ok"}}) ==
             (Texts{"ok", "no_service", "ok", "unreachable"}));
  BOOST_TEST((now() - began == 50ms));
}

BOOST_AUTO_TEST_CASE(a_call_times_out_once_and_its_late_reply_is_dropped) {
  send(a, Relay{{"b"}, {100ms, "late"}, 30ms});
  advance(29ms);
  BOOST_TEST(notes(a) == "");
  advance(1s);
  BOOST_TEST(notes(a) == "timeout");
  BOOST_TEST(notes(b) == "late");
}

struct Unknown {};
MOLT_MESSAGE(Unknown)

namespace misfit {
struct Note {
  int text = 1;
};
MOLT_MESSAGE(Note, text)
}  // namespace misfit

BOOST_AUTO_TEST_CASE(each_way_to_fail_has_its_code_and_the_service_goes_on) {
  BOOST_TEST(contains(thrown_by([&] { call(a, Unknown{}); }), "unhandled: "));
  BOOST_TEST(contains(thrown_by([&] { call(a, misfit::Note{}); }), "bad_message: text: expected a string"));
  BOOST_TEST(thrown_by([&] { call(a, Throw{}); }) == "handler_failed: the puppet has tripped");
  BOOST_TEST(thrown_by([&] { call(a, Throw{"no_gold"}); }) == "no_gold: as it was told to");
  BOOST_TEST(contains(thrown_by([&] { call(a, Note{std::string(17U << 20U, 'x')}); }), "too_large: "));
  BOOST_TEST(contains(thrown_by([&] { call(a, Keep{}); }), "timeout: "));
  BOOST_TEST(contains(logged(), "[a] Throw failed: the puppet has tripped"));
  BOOST_TEST(!contains(logged(), "no_gold"));
  BOOST_TEST(call(a, Echo{molt::Value::of(7)}).as<int>() == 7);
}

BOOST_AUTO_TEST_CASE(a_kept_reply_is_answered_later_or_fails_when_dropped) {
  send(a, Spawn{.name = "answered", .config = {.start_calls = "b"}});
  run();
  BOOST_TEST(notes(a) == "");
  call(b, Release{"now"});
  BOOST_TEST(call(a, Notes{}).size() == 1U);

  send(a, Spawn{.name = "dropped", .config = {.start_calls = "b"}});
  run();
  call(b, Release{});
  BOOST_TEST(contains(logged(), "the reply was dropped unanswered"));
  BOOST_TEST(!is_running("dropped"));
}

BOOST_AUTO_TEST_CASE(a_forwarded_call_comes_from_the_first_caller) {
  BOOST_TEST((call(a, Who{"b"}) != a));
  BOOST_TEST((call(a, Who{"b"}).raw().id == call(b, Who{}).raw().id));
  BOOST_TEST(contains(thrown_by([&] { call(a, Who{"nobody"}); }), "no_service"));
}

BOOST_AUTO_TEST_CASE(messages_and_replies_keep_their_order_however_services_are_scheduled) {
  for (std::uint64_t seed = 1; seed <= 5; ++seed) {
    Stage stage(seed);
    stage.send(stage.a, AskForNote{"b"});
    stage.send(stage.a, Burst{"b", 5});
    stage.run();
    BOOST_TEST(stage.notes(stage.a) == "noted,replied");
    BOOST_TEST(stage.notes(stage.b) == "0,1,2,3,4");
  }
}

BOOST_AUTO_TEST_CASE(a_lock_keeps_others_out_across_a_suspension) {
  for (const char* text : {"1", "2", "3"}) send(a, Locked{text});
  send(a, Note{"free"});
  advance(1s);
  BOOST_TEST(notes(a) == "+1,free,-1,+2,-2,+3,-3");
}

BOOST_AUTO_TEST_CASE(a_condition_wakes_the_longest_waiter_and_the_other_times_out) {
  send(a, Await{10ms});
  send(a, Await{20ms});
  send(a, Wake{});
  advance(19ms);
  BOOST_TEST(notes(a) == "woken");
  advance(1ms);
  BOOST_TEST(notes(a) == "woken,timed out");
}

BOOST_AUTO_TEST_CASE(a_service_reads_its_config_and_the_nodes_settings_and_logs) {
  BOOST_TEST(call(launch("puppet", Config{.greeting = "hi"}), GetConfig{}).greeting == "hi");
  BOOST_TEST(call(a, Setting{"settings.motd"}).value_or(molt::Value()).as<std::string>() == "welcome");
  BOOST_TEST(!call(a, Setting{"settings.other"}));
  call(a, Say{"{} stays"});
  BOOST_TEST(logged() == "[a] {} stays\n");
}

BOOST_AUTO_TEST_SUITE_END()
