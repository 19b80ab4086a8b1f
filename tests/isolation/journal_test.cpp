#include "core/service/journal.hpp"

#include "support/support.hpp"

BOOST_AUTO_TEST_SUITE(journal_test)
using namespace molt::host;

namespace {

Journal journal_of(std::string_view letters) {
  Journal journal;
  for (const char& letter : letters)
    journal.add({.id = static_cast<std::uint64_t>(letter), .kind = Kind::call}, {&letter, 1});
  return journal;
}

/// A suspect has a question mark.
std::string deliver_all(Journal& journal) {
  std::string all;
  while (journal.has_due()) {
    const Journal::Entry& entry = journal.deliver();
    all += entry.payload + (entry.is_suspect ? "?" : "");
  }
  return all;
}

}  // namespace

BOOST_AUTO_TEST_CASE(what_is_not_committed_comes_again_in_order_but_for_the_one_to_blame) {
  Journal journal = journal_of("abcde");
  journal.deliver();
  journal.commit();
  for (int i = 0; i < 3; ++i) journal.deliver();
  BOOST_TEST(journal.take_last().payload == "d");
  journal.rewind(false);
  BOOST_TEST(deliver_all(journal) == "bce");
}

BOOST_AUTO_TEST_CASE(only_what_was_delivered_becomes_suspect_and_it_stays_so) {
  Journal journal = journal_of("abc");
  for (int i = 0; i < 2; ++i) journal.deliver();
  journal.rewind(true);
  BOOST_TEST(deliver_all(journal) == "a?b?c");
  journal.rewind(false);
  BOOST_TEST(deliver_all(journal) == "a?b?c");
}

BOOST_AUTO_TEST_CASE(the_end_fails_the_calls_that_were_never_delivered) {
  Journal journal = journal_of("ab");
  journal.add({.kind = Kind::send}, "c");
  journal.deliver();
  const std::vector<Caller> callers = journal.close();
  BOOST_TEST((callers.size() == 1U && callers.front().call == 'b' && !journal.has_due()));
}

BOOST_AUTO_TEST_SUITE_END()
