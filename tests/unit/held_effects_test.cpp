#include "core/service/commit.hpp"
#include "support/support.hpp"

namespace {

struct Journal {
  void record_two_of_each(molt::host::HeldEffects& effects) {
    for (const char* number : {"1", "2"}) {
      effects.hold([this, number] { done.append("effect").append(number).append(" "); });
      effects.on_rollback([this, number] { done.append("undo").append(number).append(" "); });
    }
  }

  std::string done;
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(held_effects_test, Journal)
using namespace molt::host;

BOOST_AUTO_TEST_CASE(effects_leave_in_order_when_the_commit_is_confirmed_and_only_once) {
  {
    Commit commit({});
    record_two_of_each(commit.effects);
    BOOST_TEST(done.empty());
    commit.confirm();
    commit.confirm();
  }
  BOOST_TEST(done == "effect1 effect2 ");
}

BOOST_AUTO_TEST_CASE(a_commit_that_is_not_confirmed_drops_its_effects_and_undoes_the_newest_first) {
  {
    Commit commit({});
    record_two_of_each(commit.effects);
  }
  BOOST_TEST(done == "undo2 undo1 ");
}

BOOST_AUTO_TEST_CASE(held_requests_are_counted_for_each_target_until_they_leave) {
  HeldEffects effects;
  effects.backlog_for(1) = Backlog().plus(10).plus(5);
  BOOST_TEST((effects.backlog_for(1).bytes == 15 && effects.backlog_for(2).messages == 0));
  effects.release();
  BOOST_TEST(effects.backlog_for(1).messages == 0U);
}

BOOST_AUTO_TEST_SUITE_END()
