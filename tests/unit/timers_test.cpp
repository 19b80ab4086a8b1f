#include "stage.hpp"

BOOST_FIXTURE_TEST_SUITE(timers_test, molt::test::Stage)
using namespace molt::test;
using namespace puppet;

BOOST_AUTO_TEST_CASE(timers_fire_in_order_and_never_early) {
  call(a, SetTimer{"far", 60 * 24h});
  call(a, SetTimer{"second", 300ms});
  advance(100us);
  call(a, SetTimer{"first", 10ms});
  advance(61 * 24h);
  BOOST_TEST(notes(a) == "first@11,second@300,far@5184000000");
}

BOOST_AUTO_TEST_CASE(a_periodic_timer_does_not_drift_and_ends_when_cancelled) {
  advance(300us);
  const molt::TimerId timer = call(a, SetTimer{.text = "", .period = 10ms});
  advance(10s + 1ms);
  BOOST_TEST(call(a, Cancel{timer}));
  BOOST_TEST(!call(a, Cancel{timer}));
  advance(1s);
  BOOST_TEST(call(a, Notes{}).size() == 1000U);
  BOOST_TEST(call(a, Notes{}).back() == "@10001");
}

BOOST_AUTO_TEST_CASE(a_wall_clock_timer_follows_a_clock_that_is_set) {
  const std::chrono::sys_days midnight = 2030y / 1 / 2;
  call(a, SetTimer{.text = "reset", .period = 24h, .at = midnight});
  advance(24h);
  BOOST_TEST(notes(a) == "reset@86400000");
  set_wall_clock(midnight - 1h);
  advance(25h - 1ms);
  BOOST_TEST(call(a, Notes{}).size() == 1U);
  advance(1ms);
  BOOST_TEST(call(a, Notes{}).size() == 2U);
}

BOOST_AUTO_TEST_SUITE_END()
