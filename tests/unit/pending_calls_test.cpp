#include "core/service/pending_calls.hpp"

#include <random>
#include <set>

#include "fake_alarms.hpp"
#include "support/support.hpp"

BOOST_FIXTURE_TEST_SUITE(pending_calls_test, molt::test::FakeAlarms)
using namespace molt::host;
using Wait = PendingCalls::Wait;

BOOST_AUTO_TEST_CASE(waits_expire_by_deadline_and_then_by_age_unless_they_were_removed) {
  PendingCalls calls(1, *this);
  std::mt19937 random(1);
  std::set<std::pair<Nanos, std::uint64_t>> model;
  for (int i = 0; i < 2000; ++i) {
    const Wait& wait = *calls.add({.deadline = static_cast<Nanos>(random() % 100)});
    model.emplace(wait.deadline, wait.id);
    if (random() % 3 != 0) continue;
    const auto answered = std::next(model.begin(), static_cast<std::ptrdiff_t>(random() % model.size()));
    calls.remove(*calls.find(model.extract(answered).value().second));
  }
  for (const Nanos now : {10, 11, 99}) {
    calls.expire(now, [&](const Wait& wait) { BOOST_REQUIRE(wait.id == model.extract(model.begin()).value().second); });
    BOOST_TEST(calls.answers() == model.size());
    BOOST_TEST((model.empty() || (model.begin()->first > now && due.at(0) == model.begin()->first)));
  }
  BOOST_TEST(model.empty());
}

BOOST_AUTO_TEST_CASE(one_alarm_stands_for_the_earliest_deadline) {
  {
    PendingCalls calls(1, *this);
    calls.add({.deadline = 50, .callee = 9});
    calls.add({.deadline = 70, .purpose = PendingCalls::Purpose::sleep});
    BOOST_TEST(due.at(0) == 50);
    Wait& early = *calls.add({.deadline = 20});
    BOOST_TEST((due.size() == 1 && due.at(0) == 20));
    calls.clear_deadline(early);
    calls.expire(20, [](const Wait& /*wait*/) { BOOST_FAIL("nothing is due"); });
    BOOST_TEST((due.at(0) == 50 && calls.answers() == 2 && calls.callees() == std::vector<ServiceId>{9}));
  }
  BOOST_TEST(due.empty());
}

BOOST_AUTO_TEST_CASE(the_newest_wait_counts_like_any_other) {
  PendingCalls calls(1, *this);
  calls.remove(*calls.add({.deadline = 10, .callee = 8}));
  calls.add({.deadline = 30, .callee = 9});
  BOOST_TEST(calls.callees() == std::vector<ServiceId>{9});
  std::vector<Nanos> expired;
  for (const Nanos now : {10, 30, 40}) {
    BOOST_TEST(due.at(0) == now);
    calls.expire(now, [&](const Wait& wait) {
      expired.push_back(wait.deadline);
      if (now == 30) calls.add({.deadline = 40});
    });
  }
  BOOST_TEST(expired == (std::vector<Nanos>{30, 40}));
}

BOOST_AUTO_TEST_CASE(sleeping_for_no_time_in_a_loop_yields) {
  PendingCalls calls(1, *this);
  calls.add({});
  int woken = 0;
  calls.expire(0, [&](const Wait& /*wait*/) {
    if (++woken < 100) calls.add({});
  });
  BOOST_TEST(woken == 1);
}

BOOST_AUTO_TEST_CASE(call_ids_survive_their_wrap) {
  PendingCalls calls(1, *this, (std::uint64_t{1} << 40U) - 5);
  const std::uint64_t pending = calls.add({.tag = 7, .deadline = 100})->id;
  std::set<std::uint64_t> ended;
  for (int i = 0; i < 10; ++i) {
    Wait& wait = *calls.add({.deadline = i});
    BOOST_TEST((wait.id != 0 && wait.id != pending && !ended.contains(wait.id)));
    BOOST_TEST(std::ranges::none_of(ended, [&](std::uint64_t id) { return calls.find(id) != nullptr; }));
    ended.insert(wait.id);
    calls.remove(wait);
  }
  BOOST_TEST(calls.find(pending)->tag == 7U);
}

BOOST_AUTO_TEST_SUITE_END()
