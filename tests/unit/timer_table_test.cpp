#include "core/service/timers.hpp"
#include "fake_alarms.hpp"
#include "support/support.hpp"
#include "testing/manual_clock.hpp"

namespace {

struct TimersAlone {
  /// The timer's payload, or "-" if nothing is to be dispatched.
  std::string fire(std::uint64_t id) {
    std::uint64_t type = 0;
    std::string payload;
    return timers.fire(id, type, payload) ? payload : "-";
  }

  molt::test::FakeAlarms alarms;
  molt::host::ManualClock clock;
  molt::host::Timers timers{1, alarms, clock};
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(timer_table_test, TimersAlone)

BOOST_AUTO_TEST_CASE(a_timer_fires_once_with_its_payload_short_or_long) {
  clock.set_steady(100);
  for (const std::string& payload : {std::string("short"), std::string(100, 'x')}) {
    const std::uint64_t id = timers.set(1, payload, false, 5, 0);
    BOOST_TEST(alarms.due.at(id) == 105);
    BOOST_TEST(fire(id) == payload);
    BOOST_TEST((fire(id) == "-" && !timers.cancel(id) && timers.size() == 0));
  }
}

BOOST_AUTO_TEST_CASE(timers_that_share_a_read_of_the_real_clock_are_neither_early_nor_out_of_order) {
  using molt::host::Nanos;
  const molt::host::SystemClock real;
  molt::host::Timers burst(1, alarms, real);
  Nanos last = 0;
  for (Nanos pause = 0; pause < 20'000; pause += 4) {
    for (const Nanos until = real.steady() + pause; real.steady() < until;) continue;
    const Nanos before = real.steady();
    const Nanos due = alarms.due.at(burst.set(1, {}, false, 0, 0));
    BOOST_REQUIRE(due >= before && due >= last && due <= real.steady() + 10'000);
    last = due;
  }
}

BOOST_AUTO_TEST_CASE(a_periodic_one_skips_missed_periods_without_drift_until_it_is_cancelled) {
  const std::uint64_t id = timers.set(1, "tick", false, 10, 10);
  clock.set_steady(47);
  BOOST_TEST((fire(id) == "tick" && alarms.due.at(id) == 50));
  BOOST_TEST(timers.cancel(id));
  BOOST_TEST((alarms.due.empty() && fire(id) == "-"));
}

BOOST_AUTO_TEST_CASE(one_on_the_wall_clock_waits_when_that_is_set_back) {
  clock.set_wall(1000);
  const std::uint64_t id = timers.set(1, "noon", true, 1010, 0);
  clock.set_steady(10);
  clock.set_wall(990);
  BOOST_TEST((fire(id) == "-" && alarms.due.at(id) == 30));
  clock.set_steady(30);
  BOOST_TEST(fire(id) == "noon");
}

BOOST_AUTO_TEST_CASE(one_that_fell_due_while_it_was_paused_fires_when_it_is_resumed) {
  const std::uint64_t id = timers.set(1, "late", false, 5, 0);
  BOOST_TEST((timers.pause(id) && !timers.pause(id)));
  clock.set_steady(8);
  BOOST_TEST(fire(id) == "-");
  timers.resume(id);
  BOOST_TEST((alarms.due.at(id) == 8 && fire(id) == "late"));
}

BOOST_AUTO_TEST_SUITE_END()
