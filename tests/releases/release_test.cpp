#include "town.hpp"

BOOST_FIXTURE_TEST_SUITE(release_test, molt::test::Town<molt::test::TestNode>)
using namespace molt::test;

BOOST_AUTO_TEST_CASE(a_sender_that_renames_a_field_is_refused_while_its_handler_reads_the_old_one) {
  put("arcade", "renamed");
  BOOST_TEST(contains(error("upgrade arcade"), "message Pay.gold (bank reads it, and arcade would not send it)"));
  BOOST_TEST(contains(error("upgrade arcade --only arcade"), "Pay.gold"));
  BOOST_TEST(run("call arcade Play") == 50);
  BOOST_TEST(advice_of("upgrade arcade --timeout 9s") == "upgrade arcade --timeout 9s --drop Pay.gold");
}

BOOST_AUTO_TEST_CASE(a_rename_at_both_ends_is_one_release_that_accepts_losing_the_messages_under_way) {
  put("arcade", "renamed");
  put("bank", "renamed");
  const Json report = run(advice_of("upgrade bank arcade"));
  BOOST_TEST((report["moved"] == 2 && report["modules"].size() == 2U));
  BOOST_TEST(contains(report["warning"].get<std::string>(), "no order of moves suits"));
  BOOST_TEST(run("call arcade Play") == 50);
  BOOST_TEST(advice_of("rollback bank arcade") == "rollback bank arcade --drop Pay.coins");
}

BOOST_AUTO_TEST_CASE(a_new_message_that_nothing_handles_gets_a_warning) {
  put("arcade", "grown");
  BOOST_TEST(run("upgrade arcade")["warning"] == "arcade now sends Bonus, which no module that is loaded here handles");
}

BOOST_AUTO_TEST_CASE(a_rollback_of_a_release_goes_on_from_one_that_has_undone_a_part) {
  put("arcade", "grown");
  put("bank", "grown");
  run("upgrade bank arcade");
  run("rollback arcade");
  run("rollback bank arcade");
  BOOST_TEST(builds() == "first first");
}

BOOST_AUTO_TEST_CASE(nothing_moves_and_nothing_is_loaded_if_any_module_fails_its_check_or_rehearsal) {
  put("arcade", "grown");
  put("bank", "unleavable");
  BOOST_TEST(contains(error("upgrade arcade bank"), "no later upgrade or rollback could move a service of bank"));
  put("bank", "migrating");
  order("throw up");
  BOOST_TEST(contains(error("upgrade arcade bank"), "arcade, bank are not upgraded, and nothing has changed"));
  fs::remove(dir / "modules/bank.so");
  BOOST_TEST(contains(error("upgrade arcade bank"), "not found"));
  BOOST_TEST(contains(error("upgrade arcade bank --only bank"), "usage"));
  BOOST_TEST(builds() == "first first");
  BOOST_TEST(run("upgrade arcade")["generation"] == 2);
}

BOOST_AUTO_TEST_CASE(a_handler_gains_a_message_before_its_sender_and_loses_it_after_all_that_was_sent) {
  run(R"(launch arcade --name giver --config {"generous": true})");
  for (int round = 0; round < 5; ++round) {
    put("arcade", "grown");
    put("bank", "grown");
    const Json before = run("state bank")["bonuses"];
    BOOST_TEST(run("upgrade arcade bank --timeout 60s")["moved"] == 3);
    eventually([&] { return run("state bank")["bonuses"] > before; });
    BOOST_TEST(contains(error("rollback bank --timeout 60s"), "arcade sends it, and bank would not handle it"));
    BOOST_TEST(run("rollback bank arcade --timeout 60s")["moved"] == 3);
    BOOST_TEST(builds() == "first first");
    BOOST_TEST(run("state bank")["bonuses"] == run("state giver")["bonuses_sent"]);
  }
  BOOST_TEST(run("stat bank")["errors"] == 0);
}

BOOST_AUTO_TEST_CASE(a_sender_is_held_back_if_its_handler_cannot_move) {
  put("arcade", "grown");
  put("bank", "grown");
  order("throw resuming grown");
  BOOST_TEST(contains(error("upgrade arcade bank"), "all of bank must move first"));
  run("launch arcade --name fresh");
  BOOST_TEST(builds() + " " + build_of("fresh") == "first first first");
}

BOOST_AUTO_TEST_CASE(a_rollback_of_a_release_leaves_alone_what_that_did_not_change) {
  upgrade("bank", "migrating");
  put("arcade", "grown");
  run("upgrade bank arcade");
  run("rollback bank arcade");
  BOOST_TEST(builds() == "migrating first");
  run("rollback bank");
  BOOST_TEST(builds() == "first first");
}

BOOST_AUTO_TEST_CASE(a_build_without_a_key_that_the_file_sets_is_refused_until_the_file_is_changed) {
  Town<TestNode> town({}, "config.fee = 5");
  town.put("arcade", "renamed");
  town.put("bank", "renamed");
  const std::string command = "upgrade bank arcade --drop Pay.gold";
  const std::string refusal = town.error(command);
  for (const char* part : {"the node could not start again", "node.toml:", "unknown key 'fee'"})
    BOOST_TEST(contains(refusal, part));
  town.configure(toml({}, "config.charge = 5"));
  BOOST_TEST(contains(town.run(command)["warning"].get<std::string>(), "run `apply` now"));
  BOOST_TEST(town.run("apply")["summary"] == "1 changed");
  BOOST_TEST(
      contains(town.run("rollback bank arcade --drop Pay")["warning"].get<std::string>(), "unknown key 'charge'"));
}

BOOST_AUTO_TEST_CASE(a_watcher_tries_a_refused_file_again_when_its_peer_has_changed) {
  Town<TestNode> town("watch = 'upgrade'");
  town.put("arcade", "renamed");
  town.await_log("arcade is not upgraded");
  town.put("bank", "renamed");
  town.await_log("arcade, bank are not upgraded");
  BOOST_TEST(contains(town.log(), "molt ctl upgrade arcade bank --drop Pay.gold"));
}

BOOST_AUTO_TEST_SUITE_END()
