#include "isolation/backoff.hpp"

#include "support/support.hpp"

BOOST_AUTO_TEST_SUITE(backoff_test)
using namespace molt::host;

namespace {

constexpr Nanos ms = 1'000'000;

std::vector<Nanos> waits_in_ms(Backoff& backoff, const Backoff::Life& life, std::size_t crashes) {
  std::vector<Nanos> waits(crashes);
  for (Nanos& wait : waits) wait = backoff.after(life) / ms;
  return waits;
}

}  // namespace

BOOST_AUTO_TEST_CASE(the_wait_doubles_up_to_a_limit_and_a_healthy_life_ends_it) {
  Backoff backoff;
  BOOST_TEST(waits_in_ms(backoff, {5 * ms, ms, 0}, 13) ==
             (std::vector<Nanos>{0, 0, 0, 10, 20, 40, 80, 160, 320, 640, 1280, 2000, 2000}));
  BOOST_TEST(waits_in_ms(backoff, {5 * ms, ms, 0}, 100).back() == 2000);
  BOOST_TEST(backoff.after({1000 * ms, ms, 0}) == 0);
}

BOOST_AUTO_TEST_CASE(it_stays_short_while_work_gets_done_but_never_lets_starting_take_the_core) {
  Backoff backoff;
  BOOST_TEST(waits_in_ms(backoff, {5 * ms, ms, 100}, 100).back() == 10);
  BOOST_TEST(waits_in_ms(backoff, {5 * ms, ms, 0, true}, 100).back() == 40);
  BOOST_TEST(waits_in_ms(backoff, {3100 * ms, 3000 * ms, 100}, 100).back() == 12'000);
}

BOOST_AUTO_TEST_SUITE_END()
