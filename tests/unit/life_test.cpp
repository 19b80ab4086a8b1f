#include "stage.hpp"
#include "support/world.hpp"

BOOST_FIXTURE_TEST_SUITE(life_test, molt::test::Stage)
using namespace molt::test;
using namespace puppet;

BOOST_AUTO_TEST_CASE(concurrent_askers_get_the_same_unique_service) {
  const Spawn spawn{.name = "one", .unique = true, .config = {.start_takes = 10ms}};
  send(a, spawn);
  send(b, spawn);
  advance(10ms);
  BOOST_TEST(notes(a) == call(a, spawn).text());
  BOOST_TEST(notes(b) == call(a, spawn).text());
  BOOST_TEST(contains(thrown_by([&] { call(a, Spawn{.name = "one"}); }), "the name 'one' is taken"));
}

BOOST_AUTO_TEST_CASE(unique_waits_out_a_holder_that_is_stopping_and_gives_a_new_one) {
  const Spawn spawn{.name = "one", .unique = true, .config = {.stop_takes = 1s}};
  const molt::Address leaving = call(a, spawn);
  call(leaving, Quit{});
  const molt::Address next = call(a, spawn);
  BOOST_TEST((next != leaving && !is_running(leaving)));
  BOOST_TEST(notes(next) == "");
}

BOOST_AUTO_TEST_CASE(unique_does_not_wait_for_a_holder_whose_stop_is_waiting_on_the_asker) {
  const molt::Address leaving = launch("puppet", Config{.greeting = "one", .stop_asks = "a"}, "one");
  stop(leaving);
  BOOST_TEST((notes(a) == leaving.text() && !is_running("one")));
}

BOOST_AUTO_TEST_CASE(a_kill_leaves_a_forwarded_call_to_whoever_has_it) {
  BOOST_TEST(thrown_by([&] { call(a, Who{"b", true}); }) == "(nothing thrown)");
  BOOST_TEST(!is_running(a));
}

BOOST_AUTO_TEST_CASE(a_start_that_outlasts_its_launchers_patience_fails_and_frees_its_name) {
  World world;
  molt::host::HostCalls::Call launcher(world.core.router.host_calls());
  const molt::host::Launch slow{.module = "puppet", .names = {"slow"}};
  world.core.launcher.launch(slow, launcher.caller());
  world.clock.set_steady(world.core.launcher.timeout_of(slow));  // as if start() had blocked
  BOOST_TEST(contains(launcher.get(1).error().text(), "start() blocked for too long"));
  BOOST_TEST(world.core.names.find("slow") == 0U);
}

BOOST_AUTO_TEST_CASE(messages_wait_until_start_has_succeeded) {
  send(a, Spawn{.name = "slow", .config = {.start_takes = 10ms}});
  run();
  const auto began = now();
  BOOST_TEST(notes("slow") == "");
  BOOST_TEST((now() - began == 10ms));
}

BOOST_AUTO_TEST_CASE(a_failed_start_says_why_and_frees_its_name) {
  BOOST_TEST(contains(thrown_by([&] { launch("puppet", Config{.start_throws = "no disk"}, "c"); }),
                      "c failed to start: no disk"));
  const std::string late = thrown_by([&] { launch("puppet", Config{.start_calls = "b"}, "c"); });
  BOOST_TEST(contains(late, "start() did not finish in time: c waits on b"));
  BOOST_TEST(contains(late, "puppet.cpp:"));
  BOOST_TEST(is_running(launch("puppet", "c")));
}

BOOST_AUTO_TEST_CASE(a_name_has_one_holder_until_it_is_given_up_or_the_holder_ends) {
  BOOST_TEST((call(a, Claim{"king"}) == a));
  BOOST_TEST((call(b, Claim{"king"}) == a));
  BOOST_TEST((call(b, Claim{"king", true}) == a));
  stop(a);
  BOOST_TEST((call(b, Claim{"king"}) == b));
  BOOST_TEST((call(b, Claim{"king", true}) == molt::Address()));
  BOOST_TEST(contains(thrown_by([&] { call(b, Claim{"x@y"}); }), "not a valid name"));
}

BOOST_AUTO_TEST_CASE(each_call_by_name_goes_to_whoever_has_the_name_by_then) {
  const molt::Address c = launch("puppet", "c");
  // The last is too long to be remembered.
  for (const std::string& name : {"king"s, std::string(95, 'k'), std::string(128, 'k')}) {
    for (const molt::Address holder : {b, c, b}) {
      call(holder, Claim{name});
      for (int i = 0; i < 2; ++i) call(a, Relay{{name}, {.text = "!"}});
      call(holder, Claim{name, true});
      BOOST_TEST(call(a, Relay{{name}}) == Texts{"no_service"});
    }
  }
  BOOST_TEST(std::ranges::count(notes(b), '!') == 12);
  BOOST_TEST(std::ranges::count(notes(c), '!') == 6);

  call(a, Relay{{"c"}});
  kill(c);
  const molt::Address heir = launch("puppet", "c");
  call(a, Relay{{"c"}, {.text = "inherited"}});
  BOOST_TEST(notes(heir) == "inherited");
}

BOOST_AUTO_TEST_CASE(a_name_means_nothing_to_another_node_on_the_same_thread) {
  Stage other;
  const molt::Address elsewhere = other.launch("puppet", "c");
  call(b, Claim{"c"});
  for (int i = 0; i < 2; ++i) {
    call(a, Relay{{"c"}, {.text = "here"}});
    other.call(other.a, Relay{{"c"}, {.text = "there"}});
  }
  BOOST_TEST(notes(b) == "here,here");
  BOOST_TEST(other.notes(elsewhere) == "there,there");
}

BOOST_AUTO_TEST_CASE(an_address_is_never_reused) {
  kill(a);
  BOOST_TEST((launch("puppet", "a") != a));
  BOOST_TEST(contains(thrown_by([&] { notes(a); }), "no_service"));
}

BOOST_AUTO_TEST_CASE(a_watcher_hears_once_of_each_kind_of_end) {
  for (const char* name : {"c", "d", "e"}) launch("puppet", name);
  for (const char* name : {"b", "c", "d", "e", "nobody"}) call(a, Watch{name});
  call(a, Watch{"e", true});
  call(b, Quit{});
  call("c", Quit{"out of gold"});
  kill("d");
  kill("e");
  BOOST_TEST(notes(a) == "nobody exited: no_service,b exited: ,c exited: out of gold,d exited: killed");
}

BOOST_AUTO_TEST_CASE(an_orderly_stop_finishes_queued_and_suspended_work_and_refuses_new) {
  const molt::Address leaving = launch("puppet", Config{.greeting = "c", .stop_tells = "b"}, "c");
  send(a, Relay{{"c"}, {50ms, "finished"}});
  run();
  call(leaving, Quit{});
  BOOST_TEST(contains(thrown_by([&] { call(leaving, Notes{}); }), "service_exited"));
  BOOST_TEST(!contains(logged(), "stopped c"));
  advance(50ms);
  BOOST_TEST(notes(a) == "finished");
  BOOST_TEST(contains(logged(), "stopped c"));
  BOOST_TEST(!is_running(leaving));
}

BOOST_AUTO_TEST_CASE(a_stop_has_a_deadline) {
  const molt::Address slow = launch("puppet", Config{.stop_takes = 1h});
  BOOST_TEST(contains(thrown_by([&] { stop(slow); }), "did not stop in time"));
  BOOST_TEST(!is_running(slow));
}

BOOST_AUTO_TEST_CASE(a_kill_fails_suspended_and_held_calls_and_cancels_timers) {
  send(a, Relay{{"b"}, {1h, "suspended"}, 2h});
  send(a, Spawn{.name = "c", .config = {.start_takes = 5s}});
  send(a, Relay{{"c"}, {0ms, "queued"}});
  call(b, SetTimer{.period = 1ms});
  kill(b);
  kill("c");
  advance(2h);
  BOOST_TEST(notes(a) == "service_exited,service_exited");
}

BOOST_AUTO_TEST_SUITE_END()
