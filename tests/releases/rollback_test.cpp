#include "town.hpp"

namespace {

/// The bank has an entry, and has been upgraded to the build that adds things.
struct GrownBank : molt::test::Town<molt::test::TestNode> {
  GrownBank() {
    run("call arcade Play");
    upgrade("bank", "grown");
  }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(rollback_test, GrownBank)
using namespace molt::test;

BOOST_AUTO_TEST_CASE(what_was_added_and_never_used_needs_no_drop) {
  run("call arcade Play");
  const Json report = run("rollback bank");
  BOOST_TEST(report["changes"].size() >= 5U);
  BOOST_TEST(!contains(report.dump(), R"("loses":true)"));
  BOOST_TEST(run("state bank")["entries"].dump() == R"([{"amount":50},{"amount":50}])");
}

BOOST_AUTO_TEST_CASE(what_has_been_used_is_refused_with_the_one_command_that_accepts_it_all) {
  for (const char* use : {"annotate", "promote", "accrue"}) order(use);
  upgrade("arcade", "grown");
  BOOST_TEST(contains(error("rollback bank"), "state entries.note (removed; bank has used it)"));
  const std::string advice = advice_of("rollback bank");
  BOOST_TEST(advice == "rollback bank --drop entries.note --drop tier.platinum --drop Bonus --drop Interest");
  BOOST_TEST(run(advice)["moved"] == 1);
  const Json state = run("state bank");
  BOOST_TEST((state["tier"] == "bronze" && state["entries"].dump() == R"([{"amount":50}])"));
}

BOOST_AUTO_TEST_CASE(a_field_that_is_first_used_after_the_rehearsal_keeps_its_service_where_it_is) {
  order("annotate late");
  BOOST_TEST(contains(error("rollback bank"), "it has used entries.note since the rehearsal"));
  BOOST_TEST(run("state bank")["entries"][0]["note"] == "for luck");
  run(advice_of("rollback bank"));
  BOOST_TEST(build_of("bank") == "first");
}

BOOST_AUTO_TEST_CASE(a_struct_with_an_unknown_carries_a_newer_field_there_and_back) {
  order("boast");
  run("rollback bank");
  put("bank", "renamed");
  BOOST_TEST(contains(error("upgrade bank --drop Pay.gold"), "state owner.Unknown (removed; bank has used it)"));
  upgrade("bank", "grown");
  BOOST_TEST(run("state bank")["owner"]["motto"] == "safe as houses");
}

BOOST_AUTO_TEST_CASE(a_drop_takes_a_field_out_of_an_unknown_too) {
  order("boast");
  run("rollback bank");
  run("upgrade bank --drop owner.motto");
  BOOST_TEST(run("state bank")["owner"]["motto"] == "");
}

BOOST_AUTO_TEST_CASE(a_field_that_a_migration_does_not_bring_there_and_back_is_lost_if_it_is_used) {
  run("rollback bank");
  upgrade("bank", "migrating");
  run("call arcade Play");
  BOOST_TEST(run("rollback bank --dry-run")["rehearsed"] == 1);
  order("shine");
  BOOST_TEST(advice_of("rollback bank") == "rollback bank --drop stars");
  BOOST_TEST(run("rollback bank --drop stars")["moved"] == 1);
}

BOOST_AUTO_TEST_CASE(what_a_sender_has_left_in_the_mailbox_is_handled_first) {
  run(R"(launch arcade --name giver --config {"generous": true})");
  upgrade("arcade", "grown");
  eventually([&] { return run("stat bank")["messages"] > 5000; });
  run("rollback arcade --timeout 60s");
  run("rollback bank --timeout 60s");
  BOOST_TEST(run("state bank")["bonuses"] == run("state giver")["bonuses_sent"]);
}

BOOST_AUTO_TEST_CASE(a_service_that_has_gone_back_first_stays_back_and_a_canary_that_failed_undoes_nothing) {
  run("launch bank --name other");
  run("rollback bank --only bank");
  run("rollback bank");
  BOOST_TEST(build_of("bank") + " " + build_of("other") == "first first");
  upgrade("bank", "migrating");
  put("bank", "first");
  order("throw resuming first");
  BOOST_TEST(contains(error("upgrade bank --only bank"), "on purpose"));
  BOOST_TEST(run("rollback bank")["moved"] == 0);
}

BOOST_AUTO_TEST_CASE(beside_a_module_that_does_not_say_what_it_sends_a_message_may_be_in_use) {
  install(build_dir() / "modules/tally.so");
  run("launch tally");
  BOOST_TEST(advice_of("rollback bank") == "rollback bank --drop Bonus --drop Interest");
}

BOOST_AUTO_TEST_CASE(a_build_that_failed_to_run_is_withdrawn_and_never_gone_back_to) {
  run("rollback bank");
  upgrade("bank", "migrating");
  put("bank", "first");
  order("throw resuming first");
  BOOST_TEST(contains(error("upgrade bank"), "is withdrawn"));
  run("launch bank --name fresh");
  BOOST_TEST(build_of("fresh") == "migrating");
  BOOST_TEST(run("rollback bank")["moved"] == 0);  // which must not undo the upgrade before

  order("throw resuming grown");
  put("bank", "first");
  run("upgrade bank");
  put("bank", "grown");
  BOOST_TEST(contains(error("upgrade bank"), "1 moved"));
  install_variant(*this, fixture("bank_grown", "bank"), 1);
  order("nothing");
  run("upgrade bank");
  run("rollback bank");
  BOOST_TEST(build_of("bank") + " " + build_of("fresh") == "first first");
}

BOOST_AUTO_TEST_CASE(a_build_that_was_reloaded_and_never_ran_is_passed_over) {
  install_variant(*this, fixture("bank_first", "bank"), 1);
  run("reload bank");
  install_variant(*this, fixture("bank_grown", "bank"), 2);
  run("upgrade bank");
  run("rollback bank");
  BOOST_TEST(build_of("bank") == "grown");
}

BOOST_AUTO_TEST_CASE(it_works_when_run_dir_has_been_cleaned_and_so_does_the_next_upgrade) {
  fs::remove_all(dir / "run");
  BOOST_TEST(!run("rollback bank").contains("warning"));
  BOOST_TEST(build_of("bank") == "first");
  fs::remove_all(dir / "run");
  upgrade("bank", "migrating");
  BOOST_TEST(build_of("bank") == "migrating");
}

BOOST_AUTO_TEST_SUITE_END()
