// What a crash costs, on the test kit's clock and with real children.
#include <molt/testing.hpp>
#include <random>

#include "rig.hpp"

BOOST_AUTO_TEST_SUITE(recovery_test)
using namespace molt::test;
using namespace fragile;

namespace {

struct Yard : molt::testing::Node {
  explicit Yard(std::uint64_t seed = 0)
      : Node({.modules = {fragile_build("first").parent_path(), build_dir() / "fixtures/common"},
              .seed = seed,
              .isolate = {"fragile"}}) {
    launch("hammer", "hammer");
    for (const char* name : {"a", "b"}) launch("fragile", Config{.witness = "hammer"}, name);
  }

  /// Has the hammer call it, without running anything yet.
  template <class M>
  void ask(const std::string& target, const M& message) {
    send("hammer", Try{target, molt::Value::of(message), std::string(molt::detail::name_of<M>())});
  }
  std::string outcomes() {
    const Tally tally = call("hammer", Finish{}, 1h);
    BOOST_TEST(tally.wrongly_seen == 0U);
    BOOST_TEST(tally.seen == tally.acknowledged);
    return fmt::format("{}", fmt::join(tally.outcomes, ","));
  }
  std::string logged() {
    run();
    std::string all;
    for (const molt::LogRecord& record : log()) all += record.text + "\n";
    return all;
  }
  void crash(const char* service) {
    BOOST_TEST(thrown_by([&] { call(service, Add{.crash = How::segfault}); }).starts_with("crashed: "));
  }
};

}  // namespace

BOOST_AUTO_TEST_CASE(each_kind_of_crash_costs_its_message_and_those_around_it_happen_once) {
  for (const How how : {How::segfault, How::abort, How::exit, How::quiet_exit, How::overflow, How::kill, How::bad_state,
                        How::scribble}) {
    Yard yard;
    for (const How each : {How::none, How::none, how, How::none}) yard.ask("a", Add{.crash = each});
    yard.ask("b", Add{});
    BOOST_TEST(yard.outcomes() == "1,2,crashed,3,1", "way " << static_cast<int>(how));
    BOOST_TEST(yard.call("a", Get{}).count == 3U);
  }
}

BOOST_AUTO_TEST_CASE(a_crash_away_from_the_handlers_own_run_costs_that_call_too) {
  for (const Where where : {Where::after_sleep, Where::in_job, Where::in_thread}) {
    Yard yard;
    yard.ask("a", Add{});
    yard.ask("a", Add{.crash = How::segfault, .where = where});
    BOOST_TEST(yard.outcomes() == "1,crashed", "place " << static_cast<int>(where));
    BOOST_TEST(yard.call("a", Add{}) == 2U);
  }
}

BOOST_FIXTURE_TEST_CASE(the_report_names_the_message_also_after_a_suspension, Yard) {
  ask("a", Add{.crash = How::segfault, .where = Where::after_sleep});
  outcomes();
  BOOST_TEST(contains(logged(), "a crashed in a coroutine of Add: SIGSEGV at address 0x0 (fragile generation 1"));
}

BOOST_FIXTURE_TEST_CASE(suspended_handlers_fail_and_a_kept_reply_survives_only_in_the_state, Yard) {
  ask("b", Nap{1h});
  ask("b", Keep{.in_state = true});
  ask("b", Keep{.in_state = false});
  run();
  crash("a");
  call("b", Release{});
  BOOST_TEST(outcomes() == "crashed,ok,crashed");
  BOOST_TEST(call("b", Get{}).resumes == 1U);
}

BOOST_FIXTURE_TEST_CASE(a_kept_reply_also_survives_a_second_crash_in_the_middle_of_the_recovery, Yard) {
  const TempDir dir;
  write_text(dir / "fuse", "");
  launch("fragile", Config{.fuse = dir / "fuse"}, "c");
  ask("c", Keep{.in_state = true});
  run();
  crash("a");
  call("c", Release{}, 1h);
  BOOST_TEST(outcomes() == "ok");
  BOOST_TEST(!fs::exists(dir / "fuse"));
}

BOOST_FIXTURE_TEST_CASE(a_crash_in_the_last_commit_before_stop_costs_only_its_message, Yard) {
  molt::testing::StandIn heir = stand_in("heir");
  const molt::Address leaving = launch("fragile", Config{.witness = "heir"});
  for (const How how : {How::none, How::none, How::bad_state}) send(leaving, Add{.crash = how});
  stop(leaving);
  const std::vector<Seen> seen = heir.received<Seen>();
  BOOST_TEST((seen.size() == 3U && seen.back().serial == 2U));
}

BOOST_FIXTURE_TEST_CASE(a_step_that_kills_its_process_without_a_word_is_tried_twice, Yard) {
  const Config killed_in_start{.crashes_in = "start", .how = How::kill};
  BOOST_TEST(contains(thrown_by([&] { launch("fragile", killed_in_start); }), "killed by SIGKILL"));
  const molt::Address leaving = launch("fragile", Config{.crashes_in = "stop", .how = How::kill});
  BOOST_TEST(contains(thrown_by([&] { stop(leaving); }), "stop() failed: "));
  BOOST_TEST(count_of("; it", logged()) == 4U);
}

BOOST_FIXTURE_TEST_CASE(a_send_that_is_not_awaited_leaves_all_the_same, Yard) {
  molt::testing::StandIn heir = stand_in("heir");
  call(launch("fragile", Config{.witness = "heir"}), Mention{});
  BOOST_TEST(heir.received<Seen>().size() == 1U);
}

BOOST_FIXTURE_TEST_CASE(names_and_timers_stay_if_they_were_committed_and_logs_in_any_case, Yard) {
  launch("fragile", "c");
  call("c", Settle{"kept", 10ms});
  BOOST_TEST(contains(thrown_by([&] { call("c", Settle{"lost", 10ms, {}, How::abort}); }), "crashed: "));
  advance(105ms);
  BOOST_TEST(call("kept", Get{}).count == 10U);
  BOOST_TEST(!is_running("lost"));
  BOOST_TEST(count_of("settled", logged()) == 2U);
}

BOOST_FIXTURE_TEST_CASE(frames_and_their_answers_pass_once_and_the_connection_stays, Yard) {
  molt::testing::Client client = connect("a");
  for (const char* line : {"x", "x", "crash", "x"}) client.write(line);
  run();
  BOOST_TEST(client.frames() == (Words{"1", "2", "3"}));
  BOOST_TEST(!client.closed());
}

BOOST_FIXTURE_TEST_CASE(a_crash_in_start_resume_or_stop_ends_that_service_alone, Yard) {
  BOOST_TEST(contains(thrown_by([&] { launch("fragile", Config{.crashes_in = "start"}, "c"); }),
                      "crashed: c failed to start: c crashed in start(): SIGSEGV"));
  launch("fragile", Config{.crashes_in = "resume"}, "d");
  crash("a");
  BOOST_TEST(contains(logged(), "it cannot go on from its last commit: d crashed in resume()"));
  BOOST_TEST(!is_running("d"));

  molt::testing::StandIn heir = stand_in("heir");
  const molt::Address leaving = launch("fragile", Config{.witness = "heir", .crashes_in = "stop"});
  send(leaving, Add{.serial = 7});
  BOOST_TEST(contains(thrown_by([&] { stop(leaving); }), "stop() failed: "));
  BOOST_TEST(heir.received<Seen>().size() == 1U);
  BOOST_TEST(call("a", Add{}) == 1U);
}

BOOST_FIXTURE_TEST_CASE(a_state_that_cannot_be_saved_costs_the_message_that_made_it, Yard) {
  ask("a", Add{});
  run();
  BOOST_TEST(thrown_by([&] { call("a", Spoil{}); }) == "handler_failed: saving its state failed: it is spoilt");
  BOOST_TEST(call("a", Get{}).count == 1U);
  BOOST_TEST(call("b", Get{}).resumes == 0U);
}

BOOST_FIXTURE_TEST_CASE(a_const_handler_needs_no_commit_and_queued_messages_share_one, Yard) {
  const std::uint64_t before = call("a", CountSaves{});
  call("a", Get{});
  BOOST_TEST(call("a", CountSaves{}) == before);
  for (int i = 0; i < 100; ++i) send("a", Add{});
  BOOST_TEST(call("a", Get{}).count == 100U);
  BOOST_TEST(call("a", CountSaves{}) - before <= 2U);
}

BOOST_FIXTURE_TEST_CASE(a_module_that_keeps_crashing_waits_ever_longer_and_can_be_upgraded_meanwhile, Yard) {
  call("a", Add{});
  call("a", Settle{.period = 1ms, .tick = {.crash = How::segfault, .build = "first"}});
  advance(20s);
  const std::size_t crashes = count_of("a crashed in Add", logged());
  BOOST_TEST((crashes >= 5 && crashes <= 25), crashes << " crashes");
  BOOST_TEST(contains(logged(), "it keeps crashing, so its services go on in"));
  BOOST_TEST(state<Status>("a").count == 1U);

  upgrade(fragile_build("migrating"));
  const Status status = call("a", Get{});
  BOOST_TEST((status.build == "migrating" && status.count >= 1U));
}

BOOST_FIXTURE_TEST_CASE(a_client_that_sends_nothing_but_crashes_holds_up_the_others_only_briefly, Yard) {
  molt::testing::Client client = connect("a");
  for (int i = 0; i < 12; ++i) client.write("crash");
  BOOST_TEST(call("a", Add{}, 1h) == 1U);
  BOOST_TEST(count_of("a crashed in NetFrame", logged()) == 12U);
  BOOST_TEST(!contains(logged(), "go on in 2s"));
  BOOST_TEST(contains(logged(), "stack of a: the same as before"));
}

BOOST_FIXTURE_TEST_CASE(a_build_that_crashes_in_suspend_is_left_from_its_last_commit, Yard) {
  launch("fragile", Config{.crashes_in = "suspend"}, "c");
  call("c", Add{});
  ask("c", Keep{.in_state = true});
  ask("c", Keep{.in_state = false});
  run();
  upgrade(fragile_build("grown"));
  BOOST_TEST((call("c", Get{}).build == "grown" && call("c", Get{}).count == 1U));
  call("c", Release{});
  BOOST_TEST(outcomes() == "ok,crashed");
}

BOOST_AUTO_TEST_CASE(no_seeded_run_of_calls_crashes_and_upgrades_loses_or_repeats_anything) {
  constexpr std::array ways{How::segfault, How::exit, How::quiet_exit, How::kill, How::bad_state, How::scribble};
  for (std::uint64_t seed = 1; seed <= (sanitized ? 2U : 20U); ++seed) {
    BOOST_TEST_CONTEXT("seed " << seed) {
      Yard yard(seed);
      std::mt19937_64 random(seed);
      for (int step = 0; step < 200; ++step) {
        Add add{.where = static_cast<Where>(random() % 6)};
        if (random() % 12 == 0) add.crash = add.where > Where::after_sleep ? How::abort : ways.at(random() % 6);
        yard.ask(random() % 2 == 0 ? "a" : "b", add);
        if (random() % 10 == 0) yard.advance(std::chrono::milliseconds(random() % 3));
        if (step == 100) yard.upgrade(fragile_build("migrating"));
      }
      const Tally tally = yard.call("hammer", Finish{}, 1h);
      BOOST_TEST(tally.acknowledged + tally.crashed == 200U);
      BOOST_TEST((tally.crashed > 0 && tally.acknowledged > 100));
      BOOST_TEST(yard.call("a", Get{}).count + yard.call("b", Get{}).count == tally.acknowledged);
      BOOST_TEST((tally.seen == tally.acknowledged && tally.wrongly_seen == 0));
    }
  }
}

BOOST_AUTO_TEST_SUITE_END()
