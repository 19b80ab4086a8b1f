#include "timer/wheel.hpp"

#include <random>

#include "core/waits.hpp"
#include "support/support.hpp"

BOOST_AUTO_TEST_SUITE(wheel_test)
using namespace molt::host;

/// The model is a map from alarm to the number of ticks, counted without wrapping, at which it is due.
BOOST_AUTO_TEST_CASE(the_wheel_agrees_with_a_model_at_every_level_and_across_the_wrap) {
  for (const std::uint64_t start : {0UL, (1UL << 32U) - 300, UINT64_MAX - 100, UINT64_MAX - (1UL << 33U)}) {
    std::mt19937_64 random(start);
    const auto any_scale = [&] { return random() % (std::uint64_t{2} << (random() % 35)); };  // the wheel spans 2^32
    Wheel wheel(start);
    std::vector<Alarm> alarms(300);
    std::map<Alarm*, std::uint64_t> model;
    std::uint64_t elapsed = 0;
    int fired = 0;
    for (int step = 0; step < 4000; ++step) {
      Alarm& alarm = alarms[random() % alarms.size()];
      if (const auto choice = random() % 10; choice < 6) {
        const std::uint64_t delay = any_scale();
        wheel.add(alarm, start + elapsed + delay);
        model[&alarm] = elapsed + std::max<std::uint64_t>(delay, 1);
      } else if (choice < 7) {
        wheel.remove(alarm);
        model.erase(&alarm);
      } else {
        elapsed += step % 400 == 0 ? 1UL << 33U : any_scale() / 16;
        while (Alarm* due = wheel.pop_due(start + elapsed)) {
          BOOST_REQUIRE(model.contains(due) && wheel.now() == start + model[due]);
          model.erase(due);
          ++fired;
        }
        BOOST_REQUIRE(std::ranges::all_of(model, [&](const auto& waiting) { return waiting.second > elapsed; }));
        BOOST_REQUIRE_EQUAL(wheel.ticks_to_next().has_value(), !model.empty());
      }
    }
    BOOST_TEST(fired > 1000);
  }
}

BOOST_AUTO_TEST_CASE(alarms_of_one_tick_fire_in_the_order_they_were_set) {
  Wheel wheel(0);
  std::vector<Alarm> alarms(100);
  for (Alarm& alarm : alarms) wheel.add(alarm, 70'000);
  for (Alarm& alarm : alarms) BOOST_REQUIRE(wheel.pop_due(70'000) == &alarm);
}

BOOST_AUTO_TEST_CASE(call_ids_survive_their_wrap) {
  Waits waits((std::uint64_t{1} << 40U) - 5);
  const std::uint64_t pending = waits.add({.tag = 7, .deadline = 100})->id;
  std::set<std::uint64_t> ended;
  for (int i = 0; i < 10; ++i) {
    Waits::Wait& wait = *waits.add({.deadline = i});
    BOOST_TEST((wait.id != 0 && wait.id != pending && !ended.contains(wait.id)));
    BOOST_TEST(std::ranges::none_of(ended, [&](std::uint64_t id) { return waits.find(id) != nullptr; }));
    ended.insert(wait.id);
    waits.remove(wait);
  }
  BOOST_TEST(waits.find(pending)->tag == 7U);
}

BOOST_AUTO_TEST_SUITE_END()
