#include "core/service/owed_replies.hpp"

#include "support/support.hpp"

BOOST_FIXTURE_TEST_SUITE(owed_replies_test, molt::host::OwedReplies)
using namespace molt::host;
using To = OwedReply::To;

BOOST_AUTO_TEST_CASE(a_reply_is_taken_once_and_its_id_never_stands_for_another) {
  const std::uint64_t first = keep({To::call, {.call = 1}});
  BOOST_TEST(take(first).caller.call == 1U);
  BOOST_TEST(!has_kept());
  const std::uint64_t second = keep({To::call, {.call = 2}});
  BOOST_CHECK(take(first).to == To::nothing);
  BOOST_TEST(take(second).caller.call == 2U);
}

BOOST_AUTO_TEST_CASE(a_reserved_reply_cannot_be_taken_but_is_still_owed) {
  const std::uint64_t kept = keep({To::call, {.call = 1}});
  keep({To::start, {}});
  BOOST_CHECK(reserve(kept).to == To::call);
  BOOST_CHECK(take(kept).to == To::nothing);
  std::vector<Caller> callers;
  add_callers(callers);
  BOOST_TEST((callers.size() == 1 && callers[0].call == 1));
  put_back(kept);
  BOOST_CHECK(reserve(kept).to == To::call);
  remove(kept);
  put_back(kept);
  BOOST_CHECK(take(kept).to == To::nothing);
}

BOOST_AUTO_TEST_CASE(launchers_are_taken_once) {
  add_launcher({.call = 1});
  add_launcher({.call = 2});
  BOOST_TEST(take_launchers().size() == 2U);
  BOOST_TEST(take_launchers().empty());
}

BOOST_AUTO_TEST_SUITE_END()
