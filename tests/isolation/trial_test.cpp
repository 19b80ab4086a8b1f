#include <fstream>

#include "rig.hpp"

BOOST_AUTO_TEST_SUITE(trial_test)
using namespace molt::test;

namespace {

/// The services "a" and "b" of the first build, in the node. "a" has counted to 1.
template <class Node = TestNode>
struct Court : Node {
  explicit Court(const std::string& keys = {}, const std::string& node_keys = {})
      : Node(with_fragile(keys, node_keys) + "[[service]]\nmodule = 'fragile'\nname = 'b'\n",
             {fragile_build("first"), fixture("common", "partner")}) {
    (*this)("call a Add");
  }

  Json ship(const std::string& build, const std::string& flags = "--trial 1h") {
    this->install(fragile_build(build));
    return (*this)("upgrade fragile " + flags);
  }
  void crash(const std::string& service = "a") {
    BOOST_TEST(this->error("call " + service + R"( Add {"crash": "segfault"})").starts_with("crashed: "));
  }
  /// "first 1 here", or "grown 2 apart"
  std::string where(const std::string& service = "a") {
    const Json status = status_of(*this, service);
    return fmt::format("{} {} {}", status["build"].get<std::string>(), status["count"].get<int>(),
                       status["pid"] == getpid() ? "here" : "apart");
  }
  void await_current(int generation, const std::string& module = "fragile") {
    eventually([&] { return generation_of(*this, module)["generation"] == generation; });
  }
};

}  // namespace

BOOST_AUTO_TEST_CASE(a_crash_sends_every_service_back_with_its_state_less_what_was_added) {
  Court<> node;
  BOOST_TEST(contains(node.ship("grown")["summary"].get<std::string>(), "on trial for 1h"));
  BOOST_TEST((generation_of(node)["isolated"] == true && generation_of(node)["trial"].is_string()));
  for (const char* command : {"call a Add", "call a Adorn", "call b Add"}) node(command);
  BOOST_TEST(node.where() == "grown 2 apart");
  BOOST_TEST(node("stat a")["timers"] == 1);

  node.crash();
  BOOST_TEST(node.where() == "first 2 here");
  BOOST_TEST(node.where("b") == "first 1 here");
  BOOST_TEST((node("state a")["rank"] == "plain" && !node("state a").contains("medal")));
  BOOST_TEST(node("stat a")["timers"] == 0);
  node("launch fragile --name c");
  BOOST_TEST(node.where("c") == "first 0 here");

  node.await_current(1);
  BOOST_TEST(contains(generation_of(node)["note"].get<std::string>(), "failed its trial: a crashed in Add: SIGSEGV"));
  BOOST_TEST(generation_of(node)["crashes"] == 1);
  BOOST_TEST(contains(node("rollback fragile")["summary"].get<std::string>(), "is unchanged"));
  BOOST_TEST(contains(node.error("promote fragile"), "fragile is not on trial"));
  node("upgrade fragile --trial 1h");
  BOOST_TEST(node.where() == "grown 2 apart");
}

BOOST_AUTO_TEST_CASE(a_new_state_version_goes_back_through_its_migration_or_gets_no_trial) {
  Court<> node;
  node.install(fragile_build("one_way"));
  BOOST_TEST(contains(node.error("upgrade fragile --trial 1h"),
                      "there can be no trial: fragile could not go back after a crash, having no migration from state "
                      "version 2 to 1"));
  node.ship("migrating");
  node("call a Add");
  BOOST_TEST(node("state a")["count"] == 20);
  kill(status_of(node)["pid"], SIGKILL);
  node.await_current(1);
  BOOST_TEST(node.where() == "first 2 here");
}

BOOST_AUTO_TEST_CASE(a_build_that_lasts_or_is_promoted_moves_into_the_node) {
  Court<> node;
  node.ship("grown");
  const int child = status_of(node)["pid"];
  node("call a Add");
  BOOST_TEST(contains(node("upgrade fragile")["summary"].get<std::string>(), "is unchanged"));
  BOOST_TEST(node.where() == "grown 2 apart");
  BOOST_TEST(
      contains(node("promote fragile")["summary"].get<std::string>(), "passed its trial, 2 moved into the node"));
  BOOST_TEST(node.where() == "grown 2 here");
  BOOST_TEST((generation_of(node)["generation"] == 2 && generation_of(node)["trial"].is_null()));
  eventually([&] { return is_gone(child); });

  node("rollback fragile");
  BOOST_TEST(node.where() == "first 2 here");
  node.ship("migrating", "--trial 50ms");
  node.await_log("fragile: generation 4 (build");
  eventually([&] { return node.where() == "migrating 2 here" && generation_of(node)["trial"].is_null(); });
}

BOOST_AUTO_TEST_CASE(an_isolated_module_has_trials_too_and_stays_isolated) {
  Court<> node("isolate = true");
  node.ship("grown");
  node.crash();
  BOOST_TEST(node.where() == "first 1 apart");
  node("upgrade fragile --trial 1h");
  BOOST_TEST(contains(node("promote fragile")["summary"].get<std::string>(), "stays isolated"));
  node.crash();
  BOOST_TEST(node.where() == "grown 1 apart");
}

BOOST_AUTO_TEST_CASE(a_change_of_isolate_during_a_trial_holds_for_the_way_back) {
  Court<> node;
  node.ship("grown");
  node.configure(with_fragile("isolate = true"));
  node("apply");
  node.crash();
  eventually([&] { return node.where() == "first 1 apart"; });
}

BOOST_AUTO_TEST_CASE(a_canary_on_trial_goes_back_or_in_by_itself) {
  Court<> node;
  node.ship("grown", "--only a --trial 1h");
  BOOST_TEST((node.where() == "grown 1 apart" && node.where("b") == "first 0 here"));
  node.crash();
  BOOST_TEST(node.where() == "first 1 here");
  BOOST_TEST(status_of(node, "b")["resumes"] == 0);

  node("upgrade fragile --only a --trial 1h");
  node("promote fragile");
  BOOST_TEST((node.where() == "grown 1 here" && node.where("b") == "first 0 here"));
  node("upgrade fragile --trial 1h");
  BOOST_TEST((node.where() == "grown 1 apart" && node.where("b") == "grown 0 apart"));
  node.crash("b");
  BOOST_TEST((node.where() == "first 1 here" && node.where("b") == "first 0 here"));
}

BOOST_AUTO_TEST_CASE(the_modules_of_a_release_go_back_or_in_together) {
  Court<> node;
  node("launch partner --name p");
  std::ofstream(node.dir / "modules/partner.so", std::ios::app) << "another build";
  node.ship("grown", "partner --trial 1h");
  node("call p Add");
  BOOST_TEST(node.where("p") == "partner 1 apart");
  node.crash();
  BOOST_TEST((node.where() == "first 1 here" && node.where("p") == "partner 1 here"));
  node.await_current(1, "partner");
  BOOST_TEST(generation_of(node, "partner")["crashes"] == 0);

  node("upgrade fragile partner --trial 1h");
  node("upgrade partner --trial 2h");
  node.crash("p");
  BOOST_TEST((node.where() == "first 1 here" && node.where("p") == "partner 1 here"));

  node("upgrade fragile partner --trial 1h");
  node("promote partner");
  BOOST_TEST((node.where() == "grown 1 here" && node.where("p") == "partner 1 here"));
}

BOOST_AUTO_TEST_CASE(a_build_that_replaces_one_on_trial_goes_back_past_it) {
  Court<> node;
  node.ship("migrating");
  std::ofstream(node.dir / "modules/fragile.so", std::ios::app) << "another build";
  BOOST_TEST(contains(node.error("upgrade fragile --only a --trial 1h"), "is on trial itself"));
  node("upgrade fragile --trial 1h");
  node.crash();
  BOOST_TEST(node.where() == "first 1 here");
  node.await_current(1);

  node.ship("grown");
  node("rollback fragile");
  BOOST_TEST(node.where() == "first 1 here");
  BOOST_TEST(contains(node.error("promote fragile"), "not on trial"));
}

BOOST_AUTO_TEST_CASE(a_crash_while_services_move_fails_the_upgrade) {
  Court<> node;
  node(R"(call b Settle {"period": "1ms", "tick": {"crash": "abort", "build": "grown"}})");
  node("launch fragile --name slow");
  node(R"(send slow Nap {"time": "1h"})");
  node.install(fragile_build("grown"));
  BOOST_TEST(contains(node.error("upgrade fragile --trial 1h --timeout 3s"),
                      "fragile went back: the trial has failed: b crashed in Add: SIGABRT"));
  BOOST_TEST((node.where() == "first 1 here" && generation_of(node)["generation"] == 1));
}

BOOST_AUTO_TEST_CASE(a_crash_in_the_promotion_itself_takes_back_those_that_are_in_the_node_already) {
  // Their instances are leaked on purpose.
  NodeProcess node(with_fragile(""), {fragile_build("first")}, {"ASAN_OPTIONS=detect_leaks=0"});
  node(R"(launch fragile --name b --config {"crashes_in": "release"})");
  node.install(fragile_build("grown"));
  node("upgrade fragile --trial 1h");
  node("call b Add");
  BOOST_TEST(contains(node.error("promote fragile"), "b crashed in its destructor"));
  eventually([&] { return status_of(node)["build"] == "first" && status_of(node, "b")["build"] == "first"; });
  BOOST_TEST(status_of(node, "b")["count"] == 1);
}

BOOST_AUTO_TEST_CASE(a_build_does_not_pass_while_a_handler_hangs) {
  Court<> node("hang_after = '2s'");
  node.ship("grown");
  node(R"(send a Add {"crash": "hang"})");
  eventually([&] { return node("stat a")["mailbox"] == 0; });
  BOOST_TEST(node.error("promote fragile") != "(it succeeded)");
  BOOST_TEST((node.where() == "first 1 here" && node.where("b") == "first 0 here"));
}

BOOST_AUTO_TEST_CASE(the_nodes_file_gives_a_trial_to_upgrades_that_name_none_and_to_those_of_watch) {
  Court<> node("trial = '1h'", "watch = 'upgrade'");
  node.install(fragile_build("grown"));
  eventually([&] { return node.where() == "grown 1 apart"; });
  node.crash();
  BOOST_TEST(node.where() == "first 1 here");
  node("upgrade fragile --trial none");
  BOOST_TEST(node.where() == "grown 1 here");
  BOOST_TEST(contains(node.error("upgrade fragile --trial soon"), "--trial needs a duration"));
}

BOOST_AUTO_TEST_CASE(a_restart_runs_only_a_build_that_has_got_past_its_trial) {
  Court<NodeProcess> node;
  const auto build_after_restart = [&] {
    node.process().signal(SIGKILL);
    node.process().wait();
    node.start();
    return status_of(node)["build"];
  };
  node.ship("grown");
  BOOST_TEST(build_after_restart() == "first");
  BOOST_TEST(contains(generation_of(node)["note"].get<std::string>(), "never got past a trial"));
  node("upgrade fragile --trial 1h");
  node.crash();
  BOOST_TEST(build_after_restart() == "first");
  node("upgrade fragile --trial 1h");
  node("promote fragile");
  BOOST_TEST(build_after_restart() == "grown");
}

BOOST_AUTO_TEST_CASE(a_module_that_is_not_loaded_yet_goes_back_to_the_last_good_build_of_an_earlier_run) {
  for (const auto& [keys, flags] : {std::pair("", " --trial 1h"), std::pair("trial = '1h'", "")}) {
    NodeProcess node("[[module]]\nname = 'fragile'\n"s + keys, {fragile_build("first")});
    BOOST_TEST(contains(node("upgrade fragile --trial 1h")["warning"].get<std::string>(), "no build to go back to"));
    node("launch fragile");
    node.install(fragile_build("grown"));
    node("upgrade fragile --trial none");
    node("rollback fragile");
    node("shutdown");
    node.process().wait();
    node.start();

    node("upgrade fragile"s + flags);
    node("launch fragile --name a");
    BOOST_TEST(status_of(node)["build"] == "grown");
    BOOST_TEST(node.error(R"(call a Add {"crash": "segfault"})").starts_with("crashed: "));
    BOOST_TEST(status_of(node)["build"] == "first");
  }
}

BOOST_AUTO_TEST_CASE(no_call_under_load_is_lost_to_trials_that_fail_or_pass) {
  Court<> node;
  node("launch hammer --name hammer");
  node(R"(launch fragile --name busy --config {"witness": "hammer"})");
  node(R"(call hammer Begin {"target": "busy", "clients": 16})");
  for (int round = 0; round < 6; ++round) {
    std::ofstream(node.dir / "modules/fragile.so", std::ios::app) << "another build";
    node("upgrade fragile --trial 1h --timeout 60s");
    if (round % 2 == 0) node.crash();
    if (round % 2 != 0) node("promote fragile");
  }
  const Json tally = node("call hammer Finish");
  BOOST_TEST((tally["outcomes"].empty() && tally["wrongly_seen"] == 0), tally.dump());
  BOOST_TEST(status_of(node, "busy")["count"] == tally["acknowledged"]);
}

BOOST_AUTO_TEST_SUITE_END()
