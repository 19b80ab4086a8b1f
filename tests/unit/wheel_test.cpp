#include "timer/wheel.hpp"

#include <random>

#include "support/support.hpp"

BOOST_AUTO_TEST_SUITE(wheel_test)
using namespace molt::host;

namespace {

Alarm* next_due(Wheel& wheel, std::uint64_t tick) {
  Alarm* due = wheel.pop_due(tick);
  while (due == nullptr && wheel.cascading()) due = wheel.pop_due(tick);
  return due;
}

}  // namespace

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
        Wheel::remove(alarm);
        model.erase(&alarm);
      } else {
        elapsed += step % 400 == 0 ? 1UL << 33U : any_scale() / 16;
        while (Alarm* due = next_due(wheel, start + elapsed)) {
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
  for (Alarm& alarm : alarms) BOOST_REQUIRE(next_due(wheel, 70'000) == &alarm);
}

BOOST_AUTO_TEST_CASE(a_crowded_slot_cascades_in_bounded_steps_and_may_be_changed_meanwhile) {
  Wheel wheel(0);
  std::vector<Alarm> alarms(100'000);
  for (Alarm& alarm : alarms) wheel.add(alarm, 300);
  BOOST_REQUIRE(wheel.pop_due(299) == nullptr && wheel.cascading());
  Alarm latecomer;
  wheel.add(latecomer, 300);
  Wheel::remove(alarms.front());
  Wheel::remove(alarms.back());
  std::size_t steps = 1;
  for (; wheel.cascading(); ++steps) BOOST_REQUIRE(wheel.pop_due(299) == nullptr);
  BOOST_TEST(steps >= alarms.size() / 1024);
  for (Alarm& alarm : std::span(alarms).subspan(1, alarms.size() - 2)) BOOST_REQUIRE(next_due(wheel, 300) == &alarm);
  BOOST_TEST(next_due(wheel, 300) == &latecomer);
  BOOST_TEST(next_due(wheel, 300) == nullptr);
}

BOOST_AUTO_TEST_SUITE_END()
