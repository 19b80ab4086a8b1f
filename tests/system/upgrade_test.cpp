#include "movers.hpp"

BOOST_FIXTURE_TEST_SUITE(upgrade_test, molt::test::Movers)
using namespace molt::test;

BOOST_AUTO_TEST_CASE(a_service_keeps_its_address_config_state_timers_watches_and_kept_replies) {
  launch("m", 7);
  launch("watched");
  const Json address = node("stat m")["address"];
  node(R"(call m Earn {"amount": 5})");
  node(R"(call m Observe {"service": "watched"})");
  auto kept = std::async(std::launch::async, [&] { return node("call m Keep --timeout 60s"); });
  eventually([&] { return node("state m")["common"]["kept"].size() == 1; });

  put("widened");
  const Json report = node("upgrade mover");
  BOOST_TEST(report["moved"] == 2);
  BOOST_TEST(contains(report["changes"].dump(), "common.purses.currency"));
  BOOST_TEST(node("stat m")["address"] == address);
  BOOST_TEST(node("call m Build") == "widened 7");
  BOOST_TEST(node("state m")["common"]["purses"].dump() == R"([{"currency":"gold","coins":5}])");
  const Json after = counts("m");
  BOOST_TEST((after["starts"] == 1 && after["suspends"] == 1 && after["resumes"] == 1));
  node("call m Release");
  BOOST_TEST(kept.get() == "widened");
  node("kill watched");
  eventually([&] { return counts("m")["ticks"] > after["ticks"] && counts("m")["exits_seen"] == 1; });
  BOOST_TEST(mapped_generations("mover") == 1U);
}

BOOST_AUTO_TEST_CASE(what_would_be_lost_refuses_the_upgrade_by_name_until_it_is_dropped) {
  launch("m");
  put("lossy");
  const std::string refusal = error("upgrade mover");
  for (const char* lost : {"--drop score", "--drop Linger", "--drop Earn.amount"}) BOOST_TEST(contains(refusal, lost));
  BOOST_TEST(contains(error("upgrade mover --drop score --drop Linger"), "Earn.amount"));
  launch("n");
  BOOST_TEST(build_of("n") == "first");
  BOOST_TEST(node("upgrade mover --drop score --drop Linger --drop Earn.amount")["moved"] == 2);
}

BOOST_AUTO_TEST_CASE(a_migration_runs_in_both_directions_and_rollback_needs_no_file) {
  launch("m");
  node(R"(call m Earn {"amount": 5})");
  put("renamed");
  node("upgrade mover");
  node(R"(call m Earn {"amount": 2})");
  BOOST_TEST(node("state m")["points"] == "7");
  fs::remove(dir / "modules/mover.so");
  node("rollback mover");
  BOOST_TEST(build_of("m") == "first");
  BOOST_TEST(node("state m")["score"] == 7);
}

BOOST_AUTO_TEST_CASE(a_migration_that_throws_on_one_of_a_hundred_leaves_all_untouched) {
  for (int i = 1; i <= 100; ++i) {
    launch(fmt::format("m{}", i));
    node(fmt::format(R"(call m{0} Earn {{"amount": {0}}})", i));
  }
  put("renamed");
  BOOST_TEST(contains(error("upgrade mover"), "m50: restoring its state failed: fifty cannot be migrated"));
  for (int i = 1; i <= 100; ++i) {
    const Json state = node(fmt::format("state m{}", i));
    BOOST_REQUIRE(state["score"] == i && state["common"]["counts"]["suspends"] == 0);
  }
  eventually([&] { return mapped_generations("mover") == 1; });
}

BOOST_AUTO_TEST_CASE(a_dry_run_changes_nothing_and_a_canary_moves_alone) {
  launch("canary");
  launch("other");
  put("renamed");
  BOOST_TEST(node("upgrade mover --dry-run")["rehearsed"] == 2);
  BOOST_TEST(build_of("canary") == "first");
  BOOST_TEST(node("upgrade mover --only canary")["moved"] == 1);
  launch("fresh");
  BOOST_TEST(build_of("canary") + build_of("other") + build_of("fresh") == "renamedfirstfirst");
  BOOST_TEST(node("rollback mover")["moved"] == 1);
  BOOST_TEST(build_of("canary") == "first");
}

BOOST_AUTO_TEST_CASE(an_endless_coroutine_is_named_with_its_line_and_a_second_run_finishes_the_rest) {
  launch("stuck");
  launch("free");
  node("call stuck Linger");
  const Json task = node("tasks stuck").at(0);
  BOOST_TEST((task["handler"] == "Linger" && task["waits_on"] == "sleep"));
  put("widened");
  Words progress;
  const Json outcome = TestNode::node().commands().respond(molt::host::split_words("upgrade mover --timeout 1500ms"),
                                                           "test", [&](const auto& line) { progress.push_back(line); });
  BOOST_TEST((outcome["ok"] == false && outcome["result"]["moved"] == 1));
  BOOST_TEST(contains(outcome["result"]["left"].at(0).dump(), task["where"].get<std::string>()));
  BOOST_TEST(contains(progress.at(progress.size() - 1), "moved 1 of 2"));
  BOOST_TEST(build_of("stuck") == "first");
  node("call stuck Halt");
  BOOST_TEST(node("upgrade mover")["moved"] == 1);
}

BOOST_AUTO_TEST_CASE(a_service_whose_new_resume_fails_goes_on_whole_on_the_old_build) {
  launch("m", -1);
  node(R"(call m Earn {"amount": 5})");
  put("widened");
  BOOST_TEST(contains(error("upgrade mover"), "does not like the new build"));
  BOOST_TEST(build_of("m") == "first");
  BOOST_TEST((node("state m")["score"] == 5 && counts("m")["resumes"] == 1));
}

BOOST_AUTO_TEST_CASE(a_move_that_is_in_a_hook_at_the_deadline_is_reported_undone_and_can_be_retried) {
  for (const int blocks_in : {-2, -3}) {
    put("first");
    node("reload mover");
    launch("m", blocks_in);
    put("widened");
    Json outcome;
    eventually([&] {
      outcome = respond("upgrade mover --timeout 300ms");
      return contains(outcome.dump(), "still running at the deadline, so its move is undone");
    });
    BOOST_TEST((outcome["result"]["moved"] == 0 && outcome["result"]["left"].at(0)["service"] == "m"));
    BOOST_TEST(contains(error("upgrade mover --timeout 100ms"), "m: it had no turn in time"));
    node("signal m 1");
    BOOST_TEST(build_of("m") == "first");
    BOOST_TEST((node("stat m")["timers"] == 0 && counts("m")["resumes"] == 1));
    BOOST_TEST(node("upgrade mover --timeout 60s")["moved"] == 1);
    BOOST_TEST(build_of("m") == "widened");
    node("stop m");
  }
}

BOOST_AUTO_TEST_CASE(a_job_of_the_new_instance_does_not_keep_the_old_one) {
  launch("m", 1001);
  put("widened");
  BOOST_TEST(node("upgrade mover")["moved"] == 1);
  eventually([&] { return mapped_generations("mover") == 1; });
  BOOST_TEST(node("tasks m").size() == 1U);
  node("signal m 1");
}

BOOST_AUTO_TEST_CASE(numbered_messages_arrive_once_and_in_order_through_many_upgrades) {
  const std::uint64_t upgrades = sanitized ? 30 : 200;
  launch("sink");
  for (int i = 0; i < 8; ++i) {
    launch(fmt::format("s{}", i));
    node(fmt::format(R"(send s{} Stream {{"to": "sink"}})", i));
  }
  for (std::uint64_t i = 1; i <= upgrades; ++i) {
    put(i % 2 == 0 ? "first" : "renamed");
    BOOST_REQUIRE_EQUAL(node("upgrade mover --timeout 60s")["moved"], 9);
  }
  std::uint64_t sent = 0;
  for (int i = 0; i < 8; ++i) {
    node(fmt::format("call s{} Halt", i));
    sent += counts(fmt::format("s{}", i))["sent"].get<std::uint64_t>();
  }
  build_of("sink");
  const Json sink = counts("sink");
  BOOST_TEST((sent > upgrades && sink["received"] == sent && sink["out_of_order"] == 0 && sink["resumes"] == upgrades));
  eventually([&] { return mapped_generations("mover") == 1; });
}

BOOST_AUTO_TEST_CASE(services_that_keep_calling_each_other_all_move_with_no_failed_call) {
  constexpr int services = 6;
  for (int i = 0; i < services; ++i) launch(fmt::format("m{}", i));
  for (int i = 0; i < services; ++i) {
    for (const int other : {i + 1, i + services - 1})
      node(fmt::format(R"(send m{} Volley {{"with": "m{}"}})", i, other % services));
  }
  for (int i = 1; i <= 10; ++i) {
    put(i % 2 == 0 ? "first" : "renamed");
    BOOST_REQUIRE_EQUAL(node("upgrade mover --timeout 30s")["moved"], services);
  }
  for (int i = 0; i < services; ++i) {
    const Json seen = counts(fmt::format("m{}", i));
    BOOST_TEST((seen["calls"] > 0 && seen["failed_calls"] == 0));
  }
}

BOOST_AUTO_TEST_CASE(launches_exits_and_other_upgrades_do_not_break_an_upgrade) {
  std::atomic<bool> done{false};
  auto churn = std::async(std::launch::async, [&] {
    for (int i = 0; !done; ++i) {
      launch(fmt::format("m{}", i));
      if (i >= 10) node(fmt::format("{} m{}", i % 2 == 0 ? "stop" : "kill", i - 10));
    }
  });
  for (int i = 1; i <= 20; ++i) {
    put(i % 2 == 0 ? "first" : "renamed");
    auto rival = error_later(node, "upgrade mover --timeout 60s");
    const Json outcome = respond("upgrade mover --timeout 60s");
    BOOST_TEST(outcome["ok"] == true, outcome);
    BOOST_TEST(rival.get() == "(it succeeded)");
    for (const Json& service : node("list"))
      BOOST_CHECK(service["module"] != "mover" || service["generation"] == outcome["result"]["generation"]);
  }
  done = true;
  churn.get();
}

BOOST_AUTO_TEST_CASE(a_client_that_disconnects_leaves_nothing_half_done) {
  launch("m");
  put("renamed");
  run_program({"socat", "-u", "-", "UNIX-CONNECT:" + (dir / "run/admin.sock").string()}, {.input = "upgrade mover\n"});
  await_log("1 moved to generation 2");
  BOOST_TEST(build_of("m") == "renamed");
}

BOOST_AUTO_TEST_SUITE_END()
