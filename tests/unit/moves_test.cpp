// Upgrades in awkward cases, on the manual clock.
#include "support/world.hpp"
#include "upgrade/move.hpp"

BOOST_AUTO_TEST_SUITE(moves_test)
using namespace molt::test;
namespace host = molt::host;

namespace {

// These are mover.cpp's.

struct Laps {
  Words path;
  std::chrono::milliseconds period{0};
};
MOLT_MESSAGE(Laps, path, period)

struct Keep {
  bool in_transient = false;
};
MOLT_MESSAGE(Keep, in_transient)

struct Release {};
MOLT_MESSAGE(Release)

struct Chore {};
MOLT_MESSAGE(Chore)

struct MoverCounts {
  std::uint64_t calls = 0;
  std::uint64_t failed_calls = 0;
  std::uint64_t ticks = 0;
};
MOLT_STRUCT(MoverCounts, calls, failed_calls, ticks)

struct MoverWorld : World {
  explicit MoverWorld(std::uint64_t seed = 0) : World(seed) { install(fixture("first", "mover")); }

  host::ServiceId launch(const std::string& name, int id = 0) {
    return World::launch("mover", name, std::map<std::string, int>{{"id", id}});
  }

  host::ModuleReport upgrade(const char* build, host::ServiceId only = 0) {
    install(fixture(build, "mover"));
    const host::UpgradeReport report = upgrader.upgrade({.modules = {"mover"}, .only = only});
    summary = report.summary({});
    return report.modules.front();
  }

  Json state(const std::string& name) {
    return host::decode_to_json(core.jobs.ask(find(name), 0, host::save_state).value());
  }

  std::string summary;

  MoverCounts counts(const std::string& name) {
    const Json all = state(name)["common"]["counts"];
    return {all["calls"], all["failed_calls"], all["ticks"]};
  }
};

}  // namespace

BOOST_AUTO_TEST_CASE(a_service_that_is_called_back_while_it_waits_moves_with_short_pauses) {
  for (std::uint64_t seed = 1; seed <= 5; ++seed) {
    MoverWorld world(seed);
    const host::ServiceId busy = world.launch("b");
    world.launch("a");
    world.launch("client");
    // With a period, calls overlap, so that "b" is never idle by itself.
    world.send("client", Laps{{"b", "a", "b", "a", "b"}, 1ms * (seed - 1)});
    for (int round = 1; round <= 10; ++round) {
      world.advance(host::nanos(1ms * round));
      const host::ModuleReport report = world.upgrade(round % 2 == 0 ? "first" : "renamed", busy);
      BOOST_REQUIRE_MESSAGE(report.moved == 1, "seed " << seed << ": " << world.summary);
      BOOST_TEST(std::ranges::max(report.pauses) <= host::nanos(100ms));
    }
    BOOST_TEST((world.counts("client").calls > 0 && world.counts("client").failed_calls == 0));
  }
}

BOOST_AUTO_TEST_CASE(three_services_with_two_chains_of_calls_round_their_ring_all_move) {
  for (std::uint64_t seed = 1; seed <= 8; ++seed) {
    MoverWorld world(seed);
    for (const char* name : {"a", "b", "c"}) world.launch(name);
    world.send("a", Laps{{"b", "c", "a", "b", "c", "a", "b"}});
    world.advance(host::nanos(1ms * seed));
    world.send("b", Laps{{"c", "a", "b", "c", "a"}, seed % 2 == 0 ? 0ms : 2ms});
    for (int round = 1; round <= 10; ++round) {
      world.advance(host::nanos(1ms * round));
      const host::ModuleReport report = world.upgrade(round % 2 == 0 ? "first" : "renamed");
      BOOST_REQUIRE_MESSAGE(report.moved == 3, "seed " << seed << ": " << world.summary);
    }
    BOOST_TEST((world.counts("a").calls > 0 && world.counts("a").failed_calls + world.counts("b").failed_calls == 0));
  }
}

BOOST_FIXTURE_TEST_CASE(a_resume_that_throws_leaves_no_timer, MoverWorld) {
  const host::ServiceId id = launch("m", -1);
  BOOST_TEST(upgrade("widened").left.size() == 1U);
  advance(host::nanos(1s));
  BOOST_TEST((counts("m").ticks == 0 && core.services.snapshot(id)->timers == 0));
}

BOOST_FIXTURE_TEST_CASE(resume_can_send_to_a_name_that_it_has_just_launched, MoverWorld) {
  const host::ServiceId id = launch("m", 1002);
  for (const char* build : {"renamed", "widened"}) {  // first nobody has the name, and then one that it kills
    BOOST_TEST(upgrade(build, id).moved == 1U);
    advance(0);
    BOOST_TEST(state("helper")["score"] == 5);
  }
}

BOOST_FIXTURE_TEST_CASE(a_reply_that_the_move_drops_fails_at_once_and_one_that_it_carries_does_not, MoverWorld) {
  launch("m");
  host::HostCalls::Call carried(core.router.host_calls());
  host::HostCalls::Call dropped(core.router.host_calls());
  for (const host::HostCalls::Call* call : {&carried, &dropped}) {
    core.router.call(*molt::Target("m").raw(), molt::detail::type_of<Keep>(),
                     molt::detail::encode(Keep{call == &dropped}), call->caller());
  }
  advance(0);
  BOOST_TEST(upgrade("widened").moved == 1U);
  BOOST_TEST(dropped.get().error().code() == "handler_failed");
  BOOST_TEST(!carried.wait_for(host::nanos(1s)));
  send("m", Release{});
  BOOST_TEST(molt::detail::decode<std::string>(carried.get(1).value()) == "widened");
}

BOOST_FIXTURE_TEST_CASE(a_task_that_is_kept_in_transient_finishes_before_the_move, MoverWorld) {
  launch("m");
  call("m", Chore{}).value();
  BOOST_TEST(upgrade("widened").moved == 1U);
  BOOST_TEST(counts("m").ticks == 1U);
}

BOOST_AUTO_TEST_SUITE_END()
