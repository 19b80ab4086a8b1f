#include "core/service/held_messages.hpp"

#include "support/support.hpp"

namespace {

struct Held : molt::host::HeldMessages {
  /// Each word is a sender's digit, 0 for nobody, and a letter. Capitals are calls.
  void hold(std::initializer_list<std::string_view> words) {
    for (const std::string_view word : words) {
      const std::uint64_t sender = word[0] - '0';
      const auto kind = word[1] < 'a' ? molt::host::Kind::call : molt::host::Kind::send;
      molt::host::MessageQueue queue;
      queue.push({.from = {sender, sender}, .kind = kind}, word.substr(1));
      push(queue.front());
    }
  }

  std::string rest() {
    seen.clear();
    while (!empty()) deliver_first(note);
    return seen;
  }

  static bool is_call(const molt::host::Envelope& message) { return message.kind == molt::host::Kind::call; }

  std::string seen;
  std::function<void(const molt::host::Envelope&)> note = [this](const auto& message) { seen += message.payload(); };
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(held_messages_test, Held)

BOOST_AUTO_TEST_CASE(one_senders_messages_can_go_first_and_the_rest_keep_their_order) {
  hold({"1a", "2b", "1c", "3d", "2e"});
  deliver_from({2, 2}, note);
  BOOST_TEST((seen == "be" && !has_from({2, 2}) && has_from({1, 1})));
  BOOST_TEST(rest() == "acd");
}

BOOST_AUTO_TEST_CASE(a_wanted_message_takes_along_only_what_its_sender_sent_before_it) {
  hold({"0a", "1b", "2c", "1D", "0E", "1f"});
  deliver_wanted(is_call, [] { return true; }, note);
  BOOST_TEST(seen == "bDE");
  BOOST_TEST(rest() == "acf");
}

BOOST_AUTO_TEST_CASE(delivery_stops_when_it_may_not_go_on) {
  hold({"1A", "1B", "1C"});
  deliver_wanted(is_call, [&] { return seen.size() < 2; }, note);
  BOOST_TEST(rest() == "C");
}

BOOST_AUTO_TEST_CASE(a_call_is_listed_until_it_has_been_handled) {
  hold({"1A", "2b", "3C"});
  deliver_from({3, 3}, [&](const auto& /*message*/) {
    std::vector<molt::host::Caller> callers;
    add_callers(callers);
    BOOST_TEST(callers.size() == 2U);
  });
  std::vector<molt::host::Caller> callers;
  add_callers(callers);
  BOOST_TEST((callers.size() == 1 && callers[0].address.id == 1));
}

BOOST_AUTO_TEST_SUITE_END()
