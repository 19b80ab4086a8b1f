#include "stage.hpp"

BOOST_FIXTURE_TEST_SUITE(kit_test, molt::test::Stage)
using namespace molt::test;
using namespace puppet;

BOOST_AUTO_TEST_CASE(a_stand_in_answers_and_records) {
  molt::testing::StandIn bed = stand_in("bed");
  BOOST_TEST(call(a, Relay{{"bed"}}) == Texts{"unhandled"});
  bed.on<Nap>([](const Nap& nap) { return "slept " + nap.text; });
  BOOST_TEST(call(a, Relay{{"bed"}, {1h, "well"}}) == Texts{"slept well"});
  BOOST_TEST(bed.received<Nap>().size() == 2U);
}

BOOST_AUTO_TEST_CASE(a_seed_picks_an_interleaving_and_repeats_it) {
  const auto interleaving = [](std::uint64_t seed) {
    Stage stage(seed);
    for (const char* name : {"c", "d", "e"}) stage.launch("puppet", name);
    for (const char* name : {"b", "c", "d", "e"}) stage.call(stage.a, Watch{name});
    for (const char* name : {"b", "c", "d", "e"}) stage.send(name, Quit{});
    stage.run();
    return stage.notes(stage.a);
  };
  BOOST_TEST(interleaving(1) == interleaving(1));
  BOOST_TEST((std::set{interleaving(0), interleaving(1), interleaving(2), interleaving(3)}.size() > 1U));
}

struct Earn {
  int amount = 0;
};
MOLT_MESSAGE(Earn, amount)

struct Points {
  std::string points;
};
MOLT_STRUCT(Points, points)

BOOST_AUTO_TEST_CASE(an_upgrade_moves_state_or_says_what_it_would_lose) {
  const molt::Address mover = launch("mover");
  call(mover, Earn{12});
  BOOST_TEST(contains(thrown_by([&] { upgrade(fixture("lossy", "mover")); }), "score"));
  upgrade(fixture("renamed", "mover"));
  BOOST_TEST(state<Points>(mover).points == "12");
}

BOOST_AUTO_TEST_SUITE_END()
