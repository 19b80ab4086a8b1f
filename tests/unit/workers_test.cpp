// The scheduler alone, on real threads. A lost wake-up or a starved runnable shows as a wait that runs out.
#include <sys/resource.h>

#include <list>
#include <random>

#include "sched/scheduler.hpp"
#include "support/support.hpp"

BOOST_AUTO_TEST_SUITE(workers_test)
using namespace molt::host;
using namespace molt::test;

namespace {

/// Each turn counts as one message.
struct Work final : Runnable {
  explicit Work(std::function<bool()> given = {}) : turn(std::move(given)) {}
  bool run(Budget& budget) override {
    budget.spend();
    return turn();
  }

  std::function<bool()> turn;
};

bool in_time(Parker& parker) { return parker.park(read_clock(CLOCK_MONOTONIC) + nanos(patience)); }

}  // namespace

BOOST_AUTO_TEST_CASE(work_from_outside_runs_at_whatever_point_of_parking_it_finds_the_workers) {
  for (const unsigned workers : {1, 2, 4}) {
    Parker done;
    Work work([&] { return done.unpark(), false; });
    Scheduler scheduler(workers);
    std::minstd_rand random(workers);
    for (int round = 0; round < 3000; ++round) {
      scheduler.ready(work);
      BOOST_REQUIRE(in_time(done));
      const Nanos until = read_clock(CLOCK_MONOTONIC) + static_cast<Nanos>(random() % 30'000);
      while (read_clock(CLOCK_MONOTONIC) < until) relax_cpu();
    }
  }
}

BOOST_AUTO_TEST_CASE(what_a_turn_readies_before_it_blocks_is_stolen) {
  Parker unblock;
  Parker done;
  std::atomic<bool> stranded{false};
  Work receiver([&] { return unblock.unpark(), false; });
  Work sender;
  Scheduler scheduler(2);
  sender.turn = [&] {
    scheduler.ready(receiver);
    stranded = !in_time(unblock);
    done.unpark();
    return false;
  };
  for (int round = 0; round < 40; ++round) {
    if (round % 4 == 0) std::this_thread::sleep_for(25ms);  // so that some rounds find no stealer awake
    scheduler.ready(sender);
    BOOST_REQUIRE(done.park() && !stranded);
  }
}

BOOST_AUTO_TEST_CASE(substitutes_run_what_blocked_turns_wait_for_and_lose_no_work_when_they_leave) {
  std::array<Parker, 2> unblock;
  std::array<Work, 3> chain;
  Parker done;
  std::atomic<int> stranded{0};
  std::atomic<int> turns{0};
  Work bystander([&] { return ++turns, done.unpark(), false; });
  Scheduler scheduler(1);
  for (std::size_t i = 0; i < chain.size(); ++i) {
    chain[i].turn = [&, i] {
      if (i + 1 < chain.size()) {
        const std::shared_ptr<void> substitute = scheduler.substitute();
        scheduler.ready(chain[i + 1]);
        stranded += in_time(unblock.at(i)) ? 0 : 1;
      }
      i > 0 ? unblock.at(i - 1).unpark() : scheduler.ready(bystander);
      return false;
    };
  }
  for (int round = 1; round <= 200; ++round) {
    scheduler.ready(chain[0]);
    BOOST_REQUIRE(in_time(done) && stranded == 0 && turns == round);
  }
}

BOOST_AUTO_TEST_CASE(no_worker_stays_parked_while_there_is_work) {
  constexpr int workers = 4;
  std::atomic<int> running{0};
  std::atomic<bool> released{false};
  std::list<Work> works;
  Scheduler scheduler(workers);
  const std::shared_ptr<void> release(nullptr, [&](void* /*nothing*/) { released = true; });
  for (int i = 0; i < workers; ++i) {
    scheduler.ready(works.emplace_back([&] {
      for (++running; !released;) short_sleep();
      return false;
    }));
  }
  eventually([&] { return running == workers; });
}

BOOST_AUTO_TEST_CASE(neither_an_endless_runnable_nor_an_endless_exchange_starves_the_queue) {
  std::atomic<bool> over{false};
  Parker done;
  Work endless([&] { return !over; });
  Work ping;
  Work pong;
  Work bystander([&] { return done.unpark(), false; });
  Scheduler scheduler(1);
  for (auto [from, to] : {std::pair(&ping, &pong), std::pair(&pong, &ping)}) {
    from->turn = [&, to] {
      if (!over) scheduler.ready(*to);
      return false;
    };
  }
  scheduler.ready(ping);
  scheduler.ready(endless);
  bool served = true;
  for (int round = 0; round < 100 && served; ++round) {
    scheduler.ready(bystander);
    served = in_time(done);
  }
  over = true;
  BOOST_TEST(served);
}

BOOST_AUTO_TEST_CASE(a_worker_does_not_back_off_for_one_that_is_blocked) {
  constexpr int turns = 100'000;
  Parker blocking;
  Parker done;
  Work blocked([&] { return blocking.unpark(), done.park(), false; });
  const auto sleeps_so_far = [] {
    rusage usage{};
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
  };
  long sleeps = 0;
  Work tiny([&, turn = 0]() mutable {
    if (turn == 0) sleeps = sleeps_so_far();
    if (++turn < turns) return true;
    sleeps = sleeps_so_far() - sleeps;
    done.unpark();
    return false;
  });
  {
    Scheduler scheduler(2);
    scheduler.ready(blocked);
    blocking.park();
    scheduler.ready(tiny);
  }
  BOOST_TEST(sleeps < turns / 1000);
}

BOOST_AUTO_TEST_CASE(a_slice_ends_after_a_long_handler_at_its_start_or_when_others_wait) {
  const auto long_handler = [](Budget& budget) {
    const Nanos tick = read_clock(CLOCK_MONOTONIC_COARSE);
    eventually([&] { return read_clock(CLOCK_MONOTONIC_COARSE) != tick; });
    budget.spend();
  };
  for (const int short_ones : {0, 1, 5, 37, 100}) {
    Budget budget;
    budget.skip_ticks();
    budget.begin_slice(1024);
    for (int i = 0; i < short_ones && !budget.spent(); ++i) budget.spend();
    if (budget.spent()) continue;  // the machine was slow, and the slice is over already
    long_handler(budget);
    if (short_ones > 1) budget.interrupt();
    BOOST_TEST(budget.spent(), "after " << short_ones);
  }
}

BOOST_AUTO_TEST_SUITE_END()
