#include <sys/resource.h>

#include <boost/algorithm/string/replace.hpp>
#include <csignal>
#include <random>

#include "town.hpp"

namespace {

struct Restarts : molt::test::Town<molt::test::NodeProcess> {
  Restarts() { restart(); }

  /// With no chance to write anything.
  void restart() {
    if (process().running()) process().signal(SIGKILL);
    process().wait();
    // Without a TMPDIR, TSan writes no file of its own, which a limit on their size would kill a probe for.
    start({"TMPDIR=/nowhere", "ASAN_OPTIONS=handle_segv=0:detect_leaks=0",
           "TSAN_OPTIONS=handle_segv=0:report_signal_unsafe=0"});
  }

  void die_of(const std::string& trap, const std::string& bank = "bank") {
    molt::test::thrown_by([&] { order(trap, bank); });
    process().wait();
    restart();
  }

  std::string note() {
    for (const molt::test::Json& row : run("modules")) {
      if (row["module"] == "bank") return row["note"].dump();
    }
    return {};
  }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(restart_test, Restarts)
using namespace molt::test;

BOOST_AUTO_TEST_CASE(a_build_that_was_rolled_back_stays_so_until_it_is_upgraded_to) {
  upgrade("bank", "grown");
  run("rollback bank");
  for (int i = 0; i < 2; ++i) {
    restart();
    BOOST_TEST(build_of("bank") == "first");
  }
  BOOST_TEST(contains(note(), "the folder's bank.so was rolled back, so the last good build runs"));
  await_log("the folder's bank.so was rolled back");
  BOOST_TEST(contains(run_molt({"check", file()}).err, "was rolled back"));

  run("upgrade bank");
  BOOST_TEST(note() == "null");
  restart();
  BOOST_TEST(build_of("bank") == "grown");
  run("rollback bank");
  BOOST_TEST(build_of("bank") == "first");
}

BOOST_AUTO_TEST_CASE(a_canary_is_not_promoted_but_a_build_that_is_new_to_the_node_runs) {
  put("bank", "grown");
  run("upgrade bank --only bank");
  restart();
  BOOST_TEST(build_of("bank") == "first");
  BOOST_TEST(contains(note(), "never got past a canary"));
  put("bank", "migrating");
  restart();
  BOOST_TEST(build_of("bank") == "migrating");

  process().signal(SIGTERM);
  BOOST_TEST(process().wait() == 0);
  put("bank", "grown");
  restart();
  BOOST_TEST(build_of("bank") == "migrating");
}

BOOST_AUTO_TEST_CASE(a_build_that_ends_the_node_that_it_was_upgraded_into_gives_way_to_the_one_before) {
  int variant = 0;
  for (const char* trap : {"crash now", "exit now"}) {
    install_variant(*this, fixture("bank_grown", "bank"), ++variant);
    run("upgrade bank");
    die_of(trap);
    BOOST_TEST(build_of("bank") == "first");
    BOOST_TEST(contains(note(), "crashed the node"));
  }
  order("crash resuming migrating");
  put("bank", "migrating");
  thrown_by([&] { run("upgrade bank"); });
  BOOST_TEST(process().wait() == -SIGSEGV);
  restart();
  BOOST_TEST(build_of("bank") == "first");
}

BOOST_AUTO_TEST_CASE(neither_a_kill_nor_another_modules_crash_nor_a_later_run_counts_against_a_build) {
  upgrade("arcade", "grown");
  die_of("crash now");
  upgrade("bank", "grown");
  restart();
  die_of("crash now");
  BOOST_TEST(builds() == "grown grown");
}

BOOST_AUTO_TEST_CASE(a_build_that_no_service_could_move_to_does_not_run_either) {
  order("throw resuming grown");
  put("bank", "grown");
  BOOST_TEST(contains(error("upgrade bank"), "withdrawn"));
  restart();
  BOOST_TEST(build_of("bank") == "first");
}

BOOST_AUTO_TEST_CASE(a_build_goes_back_with_the_one_that_it_needs) {
  for (const char* trap : {"throw resuming grown", "crash resuming grown"}) {
    order(trap);
    put("arcade", "grown");
    put("bank", "grown");
    thrown_by([&] { run("upgrade arcade bank"); });
    restart();
    BOOST_TEST(builds() == "first first", trap);
  }
  run("upgrade arcade bank");
  die_of("crash now");
  BOOST_TEST(builds() == "first first");
  await_log("arcade.so needs another build of its release, which has failed");
  BOOST_TEST(run("rollback arcade bank")["moved"] == 0);
}

BOOST_AUTO_TEST_CASE(the_last_good_build_starts_though_the_file_has_a_key_of_the_bad_one) {
  put("arcade", "renamed");
  put("bank", "renamed");
  configure(toml({}, "config.charge = 5"));
  run("upgrade arcade bank --drop Pay.gold");
  die_of("crash now");
  BOOST_TEST(run("call arcade Play") == 50);
  await_log("the last good build of bank runs without a key of its config: charge: unknown key");
  BOOST_TEST(run_molt({"check", file()}).status == 0);
  run("apply");
}

BOOST_AUTO_TEST_CASE(builds_that_disagree_when_they_start_together_get_a_warning) {
  put("arcade", "renamed");
  const std::string warning = "arcade and bank disagree about Pay: {coins: i32} is sent, and {gold: i32} is read";
  BOOST_TEST(contains(run_molt({"check", file()}).err, warning));
  restart();
  await_log(warning);
}

BOOST_AUTO_TEST_CASE(a_rollback_still_undoes_only_the_latest_release_and_only_to_a_build_that_ran) {
  upgrade("bank", "migrating");
  put("arcade", "grown");
  run("upgrade bank arcade");
  restart();
  run("rollback bank arcade");
  BOOST_TEST(builds() == "migrating first");

  put("bank", "unleavable");
  run("reload bank");
  put("bank", "first");
  restart();
  run("rollback bank");
  BOOST_TEST(build_of("bank") == "migrating");
}

BOOST_AUTO_TEST_CASE(neither_a_withdrawn_upgrade_nor_a_second_rollback_makes_the_node_forget_a_good_build) {
  upgrade("bank", "migrating");
  order("throw resuming first");
  install_variant(*this, fixture("bank_first", "bank"), 1);
  BOOST_TEST(contains(error("upgrade bank"), "withdrawn"));
  die_of("crash now");
  BOOST_TEST(contains(note(), "so the last good build runs"));

  upgrade("bank", "grown");
  run("rollback bank");
  run("rollback bank");
  die_of("crash now");
  BOOST_TEST(build_of("bank") == "first");
}

BOOST_AUTO_TEST_CASE(a_rollback_is_made_and_remembered_when_no_byte_can_be_written) {
  upgrade("bank", "grown");
  const rlimit nothing{0, RLIM_INFINITY};
  BOOST_REQUIRE(prlimit(process().pid(), RLIMIT_FSIZE, &nothing, nullptr) == 0);
  BOOST_TEST(run("rollback bank")["moved"] == 1);
  restart();
  BOOST_TEST(build_of("bank") == "first");
}

BOOST_AUTO_TEST_CASE(with_its_good_build_damaged_the_node_runs_the_folders_and_says_so) {
  upgrade("bank", "grown");
  run("rollback bank");
  process().signal(SIGKILL);
  for (const fs::path& kept : fs::directory_iterator(dir / "run/builds/bank")) fs::resize_file(kept, 100);
  restart();
  BOOST_TEST(build_of("bank") == "grown");
  BOOST_TEST(contains(note(), "no good build to run instead"));
}

BOOST_AUTO_TEST_CASE(through_any_seeded_story_only_a_good_build_is_gone_back_to_or_started) {
  for (std::uint64_t seed = 1; seed <= (sanitized ? 1 : 4); ++seed) {
    Restarts town;
    std::mt19937_64 random(seed);
    town.upgrade("bank", "grown");
    town.restart();
    std::set<std::string> never_ran;
    std::set<std::string> rejected;
    std::string upgraded_to;
    std::string rolled_back_from;
    std::string story;
    for (int step = 0; step < 40; ++step) {
      const std::string before = town.build_of("bank");
      // Another build, with a name as long as the one that it replaces.
      const std::string next = fmt::format("b{:04}", step);
      const auto try_next = [&](const std::string& command) {
        write_text(town.dir / "next", boost::replace_all_copy(read_text(fixture("bank_grown", "bank")), "grown", next));
        town.install(town.dir / "next", "bank");
        return town.respond(command)["ok"] == true;
      };
      const auto require = [&](bool holds) { BOOST_REQUIRE_MESSAGE(holds, "seed " << seed << ":" << story); };
      const std::string event =
          std::array{"upgrade", "upgrade", "fail", "canary", "rollback", "rollback", "kill", "crash"}[random() % 8];
      story += fmt::format(" {}({})", event, before);

      if (event == "upgrade") {
        require(try_next("upgrade bank"));
        upgraded_to = next;
      } else if (event == "fail") {
        town.order("throw resuming " + next);
        require(!try_next("upgrade bank"));
        never_ran.insert(next);
      } else if (event == "canary") {
        require(try_next("upgrade bank --only bank"));
        rejected.insert(next);
        if (random() % 2 == 0) {
          town.restart();
          upgraded_to.clear();
        } else {
          town.run("rollback bank");
        }
        require(town.build_of("bank") != next);
      } else if (event == "rollback") {
        const std::string outcome = town.error("rollback bank");
        require(outcome == "(it succeeded)" || contains(outcome, "no previous build"));
        if (const std::string after = town.build_of("bank"); after != before) {
          require(!rejected.contains(after) || after == rolled_back_from);
          rolled_back_from = before;
          upgraded_to = rejected.erase(after) > 0 ? after : "";  // which undoes a rollback
          if (upgraded_to.empty()) rejected.insert(before);
        }
      } else {
        if (event == "crash" && before == upgraded_to) rejected.insert(before);
        if (event == "crash") {
          town.die_of("crash now");
        } else {
          town.restart();
        }
        upgraded_to.clear();
        require(rejected.contains(before) ? !rejected.contains(town.build_of("bank"))
                                          : town.build_of("bank") == before);
      }
      require(!never_ran.contains(town.build_of("bank")));
    }
  }
}

BOOST_AUTO_TEST_SUITE_END()
