#include "town.hpp"

BOOST_FIXTURE_TEST_SUITE(rehearsal_test, molt::test::Town<molt::test::NodeProcess>)
using namespace molt::test;

BOOST_AUTO_TEST_CASE(a_migration_that_dies_fails_the_upgrade_by_name_and_not_the_node) {
  for (int i = 0; i < 300; ++i) run(fmt::format("launch bank --name b{}", i));
  put("bank", "migrating");
  for (const auto& [trap, cause] : {std::pair{"crash up", "b280: it crashes in restore or migrate (SIGSEGV)"},
                                    {"exit up", "b280: it exits with status 0 in restore or migrate"},
                                    {"hang up", "b280: it hangs in restore or migrate"}}) {
    order(trap, "b280");
    BOOST_TEST(contains(error("upgrade bank"), cause));
  }
  BOOST_TEST(builds() == "first first");
  order("nothing", "b280");
  BOOST_TEST(run("upgrade bank --timeout 60s")["moved"] == 301);
}

BOOST_AUTO_TEST_CASE(so_does_the_migration_back_though_it_is_the_running_build_that_has_it) {
  upgrade("bank", "migrating");
  order("crash down");
  BOOST_TEST(contains(error("rollback bank"), "bank: it crashes in restore or migrate"));
  BOOST_TEST(build_of("bank") == "migrating");
}

BOOST_AUTO_TEST_CASE(a_dry_run_loads_nothing_and_leaves_nothing) {
  const std::ptrdiff_t files = files_below(dir / "run");
  put("bank", "migrating");
  put("arcade", "grown");
  for (int i = 0; i < 2; ++i) {
    const Json report = run("upgrade bank arcade --dry-run");
    BOOST_TEST(
        (report["rehearsed"] == 2 && report["modules"].at(0)["generation"] == 2));  // a load would use the number up
  }
  BOOST_TEST(mapped_generations("bank", std::to_string(process().pid())) == 1U);
  BOOST_TEST(files_below(dir / "run") == files);
}

BOOST_AUTO_TEST_SUITE_END()
