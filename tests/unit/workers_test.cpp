// The scheduler alone, on real threads. A lost wake-up or a starved runnable shows as a wait that runs out.
#include <sys/resource.h>

#include <list>
#include <random>
#include <set>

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

BOOST_AUTO_TEST_CASE(all_that_a_blocked_turn_has_readied_is_run_though_stealing_has_been_in_vain) {
  std::array<Work, 200> receivers;
  std::atomic<std::size_t> left{0};
  Parker unblock;
  Parker done;
  std::atomic<bool> stranded{false};
  Work sender;
  Scheduler scheduler(3);
  for (Work& receiver : receivers) {
    receiver.turn = [&] {
      if (--left == 0) unblock.unpark();
      return false;
    };
  }
  sender.turn = [&] {
    for (Work& receiver : std::span(receivers).first(left)) scheduler.ready(receiver);
    stranded = !in_time(unblock);
    done.unpark();
    return false;
  };
  for (std::size_t round = 1; round <= receivers.size(); ++round) {
    left = round;
    scheduler.ready(sender);
    BOOST_REQUIRE(done.park() && !stranded);
  }
}

BOOST_AUTO_TEST_CASE(every_turn_is_taken_once_however_the_work_moves) {
  struct Hopper final : Runnable {
    bool run(Budget& budget) override {
      budget.spend();
      *overlaps += is_running.exchange(true) ? 1 : 0;
      act();
      is_running = false;
      return --tokens > 0;
    }

    std::function<void()> act;
    std::atomic<int>* overlaps = nullptr;
    std::atomic<bool> is_running{false};
    std::atomic<int> tokens{0};
  };
  for (const unsigned workers : {2, 3, 8}) {
    std::array<Hopper, 100> hoppers;
    std::atomic<int> overlaps{0};
    std::atomic<int> hops{100'000};
    constexpr int tokens = 40;
    Scheduler scheduler(workers);
    const auto give = [&](Hopper& to) {
      if (to.tokens++ == 0) scheduler.ready(to);
    };
    for (std::size_t i = 0; i < hoppers.size(); ++i) {
      hoppers[i].overlaps = &overlaps;
      hoppers[i].act = [&, random = std::minstd_rand(i + 1)]() mutable {
        if (random() % 3000 == 0) short_sleep();
        if (--hops >= 0) give(hoppers.at(random() % hoppers.size()));
      };
    }
    for (int i = 0; i < tokens; ++i) give(hoppers.at(i));
    eventually([&] { return hops <= -tokens; });
    scheduler.stop();
    BOOST_TEST((hops == -tokens && overlaps == 0));
  }
}

BOOST_AUTO_TEST_CASE(long_handlers_that_one_turn_has_readied_spread_over_all_workers) {
  constexpr std::size_t workers = 3;
  std::mutex mutex;
  std::set<const void*> used;
  std::atomic<bool> over{false};
  std::array<Work, 12> jobs;
  Work source;
  Scheduler scheduler(workers);
  const std::shared_ptr<void> end(nullptr, [&](void* /*nothing*/) { over = true; });
  for (Work& job : jobs) {
    job.turn = [&] {
      for (const Nanos until = read_clock(CLOCK_MONOTONIC) + 20'000; read_clock(CLOCK_MONOTONIC) < until;) relax_cpu();
      const std::lock_guard guard(mutex);
      used.insert(Scheduler::this_worker());
      return !over;
    };
  }
  source.turn = [&] {
    for (Work& job : jobs) scheduler.ready(job);
    return false;
  };
  scheduler.ready(source);
  eventually([&] {
    const std::lock_guard guard(mutex);
    return used.size() == workers;
  });
}

BOOST_AUTO_TEST_CASE(a_runnable_that_yields_stays_behind_its_workers_queue) {
  constexpr int turns = 20'000;
  std::array<Work, 2> others;
  std::atomic<int> others_left{0};
  const void* last_worker = nullptr;
  int moves = 0;
  Parker done;
  Work yielder;
  Scheduler scheduler(2);
  for (Work& other : others) other.turn = [&] { return --others_left, false; };
  yielder.turn = [&, turn = 0]() mutable {
    Scheduler::Worker* worker = Scheduler::this_worker();
    worker->budget.yield();
    if (others_left > 0) return true;
    moves += std::exchange(last_worker, worker) != worker ? 1 : 0;
    if (++turn == turns) return done.unpark(), false;
    others_left = static_cast<int>(others.size());
    for (Work& other : others) scheduler.ready(other);
    return true;
  };
  scheduler.ready(yielder);
  BOOST_REQUIRE(in_time(done));
  BOOST_TEST(moves < turns / 10);
}

BOOST_AUTO_TEST_CASE(stealing_that_only_loses_time_is_tried_for_a_small_part_of_it) {
  constexpr Nanos loss = nanos(50us);
  StealLimit limit(2);
  Nanos lost = 0;
  Nanos now = nanos(1h);
  for (const Nanos end = now + nanos(10s); now < end; now += loss) {
    limit.refresh(now);
    if (limit.is_paused()) continue;
    limit.charge(loss, now);
    lost += loss;
  }
  BOOST_TEST((lost >= 20 * loss && lost <= 30 * loss), "about twice a second");

  limit.charge(-nanos(1h), now);
  BOOST_TEST(!limit.is_paused());
  limit.charge(nanos(1ms), now);
  BOOST_TEST(limit.is_paused(), "an old gain does not pay for much");
  limit.charge(nanos(1h), now);
  limit.refresh(now + nanos(40ms));
  BOOST_TEST(!limit.is_paused(), "nor is one loss remembered for long");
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

BOOST_AUTO_TEST_CASE(long_turns_from_outside_do_not_starve_a_workers_own_queue) {
  std::atomic<int> turns{0};
  std::atomic<int> slow_turns{0};
  std::array<Work, 3> slow;
  Work endless([&] { return ++turns < 50; });
  Scheduler scheduler(1);
  for (std::size_t i = 0; i < slow.size(); ++i) {
    slow.at(i).turn = [&, &idle = slow.at((i + 2) % slow.size())] {
      std::this_thread::sleep_for(1ms);
      if (turns < 50 && ++slow_turns < 1000) std::thread([&] { scheduler.ready(idle); }).join();
      return false;
    };
  }
  for (Work* first : {&slow.at(0), &slow.at(1), &endless}) scheduler.ready(*first);
  eventually([&] { return turns == 50; });
  scheduler.stop();
  BOOST_TEST(slow_turns < 1000);
}

BOOST_AUTO_TEST_CASE(a_burst_from_outside_does_not_wait_for_a_busy_runnable_once_each) {
  std::vector<Work> burst(3000);
  std::size_t left = burst.size();
  std::size_t turns = 0;
  Parker queued;
  Work busy([&] { return (turns++ > 0 || queued.park()) && left > 0; });
  {
    Scheduler scheduler(1);
    scheduler.ready(busy);
    for (Work& each : burst) {
      each.turn = [&] { return --left, false; };
      scheduler.ready(each);
    }
    queued.unpark();
  }
  BOOST_TEST((left == 0 && turns < burst.size() / 100));
}

BOOST_AUTO_TEST_CASE(a_worker_does_not_sleep_for_one_that_is_blocked) {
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
