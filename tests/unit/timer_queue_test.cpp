#include "timer/timer_queue.hpp"

#include <random>

#include "support/support.hpp"

BOOST_AUTO_TEST_SUITE(timer_queue_test)
using namespace molt::host;
using namespace molt::test;

namespace {

struct SetClock final : Clock {
  [[nodiscard]] Nanos steady() const noexcept override { return time; }
  [[nodiscard]] Nanos wall() const noexcept override { return time; }

  Nanos time = 0;
};

}  // namespace

BOOST_AUTO_TEST_CASE(alarms_on_all_wheels_fire_at_their_tick_and_each_owners_in_order) {
  constexpr Nanos tick = 10;
  SetClock clock;
  std::vector<Alarm> alarms(3000);
  std::map<std::uint64_t, Nanos> due;
  std::map<std::uint64_t, std::pair<Nanos, std::uint64_t>> latest;
  TimerQueue queue(clock, tick, 4, [&](std::span<const TimerQueue::Due> fired, Nanos now) {
    for (const auto [owner, id] : fired) {
      BOOST_REQUIRE(due.extract(id).mapped() == now);
      BOOST_REQUIRE(std::exchange(latest[owner], std::pair(now, id)) < std::pair(now, id));
    }
  });
  std::minstd_rand random(1);
  for (std::uint64_t id = 0; id < alarms.size(); ++id) {
    alarms[id] = {.owner = random() % 40, .id = id};
    due[id] = static_cast<Nanos>(1 + (random() % 600)) * tick;
    queue.arm(alarms[id], due[id] - static_cast<Nanos>(random() % tick));
    if (id % 7 != 0) continue;
    queue.disarm(alarms[id]);
    due.erase(id);
  }
  while (clock.time != never) clock.time = queue.fire_due();
  BOOST_TEST(due.empty());
}

BOOST_AUTO_TEST_CASE(an_alarm_wakes_the_driver_wherever_that_is_among_the_wheels) {
  constexpr std::size_t threads = 3;
  const SystemClock clock;
  std::array<Parker, threads> fired;
  std::array<Alarm, threads> alarms;
  std::atomic<int> lost{0};
  std::atomic<bool> over{false};
  TimerQueue queue(clock, nanos(10us), 32, [&](std::span<const TimerQueue::Due> all, Nanos /*now*/) {
    for (const TimerQueue::Due& due : all) fired.at(due.id).unpark();
  });
  std::thread driver([&] {
    while (!over) queue.parker().park(queue.fire_due());
  });
  {
    std::vector<std::jthread> armers;
    for (std::size_t i = 0; i < threads; ++i) {
      armers.emplace_back([&, i] {
        for (std::uint64_t round = 0; round < 1000 && lost == 0; ++round) {
          alarms.at(i) = {.owner = round * (i + 1), .id = i};
          queue.arm(alarms.at(i), clock.steady());
          lost += fired.at(i).park(clock.steady() + nanos(patience)) ? 0 : 1;
        }
      });
    }
  }
  over = true;
  queue.parker().unpark();
  driver.join();
  BOOST_TEST(lost == 0);
}

BOOST_AUTO_TEST_SUITE_END()
