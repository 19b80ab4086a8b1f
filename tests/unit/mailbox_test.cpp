#include "core/service/mailbox.hpp"

#include <thread>

#include "support/support.hpp"

namespace {

struct OpenMailbox : molt::host::Mailbox {
  static constexpr molt::host::ServiceId id = 7;

  OpenMailbox() { open(id, limits); }

  Pushed put(molt::host::Kind kind, std::string_view payload = {}, std::uint64_t call = 0) {
    return push(id, {.id = call, .kind = kind}, payload);
  }

  /// One whole turn.
  template <class Handle>
  void drain(Handle handle) {
    do {
      for (; front() != nullptr; pop(*front())) {
        count_handled(*front());
        handle(*front());
      }
    } while (refill_or_idle());
  }

  molt::host::Policy limits;
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(mailbox_test, OpenMailbox)
using namespace molt::host;

BOOST_AUTO_TEST_CASE(only_the_sender_that_finds_it_idle_schedules_it) {
  BOOST_TEST(put(Kind::send, "a").schedule);
  BOOST_TEST(!put(Kind::send, std::string(10'000, 'b')).schedule);
  std::string firsts;
  drain([&](const Envelope& message) {
    firsts += message.payload().front();
    if (firsts == "ab") BOOST_TEST(!put(Kind::send, "c").schedule);  // just before the turn would end
  });
  BOOST_TEST(firsts == "abc");
  Job job = [](Service* /*service*/) {};
  BOOST_TEST(push_job(id, job).schedule);
  BOOST_TEST((refill_or_idle() && take_jobs().size() == 1U && !refill_or_idle()));
}

/// Whoever is told to schedule it takes the turn. A lost wake-up leaves a message behind at the end of a round, and two
/// turns at once break the order.
BOOST_AUTO_TEST_CASE(racing_senders_lose_no_wake_up_and_never_share_a_turn) {
  constexpr std::uint64_t senders = 3;
  std::array<std::uint64_t, senders> next{};
  std::atomic<int> out_of_order{0};
  for (std::uint64_t round = 0; round < 200; ++round) {
    std::vector<std::jthread> threads;
    for (std::uint64_t sender = 0; sender < senders; ++sender) {
      threads.emplace_back([&, sender] {
        for (std::uint64_t number = round * 200; number < (round + 1) * 200; ++number) {
          const Envelope own{.type = sender, .id = number};
          const Tried tried = try_push(id, own, {});
          if (tried == Tried::queued || (tried == Tried::declined && !push(id, own, {}).schedule)) continue;
          drain([&](const Envelope& message) { out_of_order += message.id != next.at(message.type)++ ? 1 : 0; });
        }
      });
    }
    threads.clear();
    BOOST_REQUIRE(depth() == 0 && out_of_order == 0);
  }
  BOOST_TEST(handled() == senders * 200 * 200);
}

BOOST_AUTO_TEST_CASE(limits_refuse_requests_and_nothing_else) {
  limits = {.mailbox_messages = 2, .mailbox_bytes = 10};
  open(id, limits);
  BOOST_TEST(put(Kind::send, "eleven long").status == MOLT_TOO_LARGE);
  BOOST_TEST(put(Kind::send, "123456").status == MOLT_OK);
  BOOST_TEST(put(Kind::call, "12345").status == MOLT_MAILBOX_FULL);
  BOOST_TEST(check_request(id, 0, {}) == MOLT_OK);
  BOOST_TEST(check_request(id, 0, {.messages = 1}) == MOLT_MAILBOX_FULL);
  BOOST_TEST(put(Kind::send).status == MOLT_OK);
  BOOST_TEST(put(Kind::send).status == MOLT_MAILBOX_FULL);
  const Pushed reply = put(Kind::reply);
  BOOST_TEST((reply.status == MOLT_OK && reply.full));
  BOOST_TEST(push(id, {}, {}, Limits::ignore).status == MOLT_OK);
  BOOST_TEST((refused() == 4 && depth() == 4 && !has_room(0)));
  drain([](const Envelope& /*message*/) {});
  BOOST_TEST((has_room(10) && peak() >= 3));
}

BOOST_AUTO_TEST_CASE(a_stopping_one_takes_only_answers_and_an_old_address_nothing) {
  refuse_requests();
  BOOST_TEST(put(Kind::call).status == MOLT_SERVICE_EXITED);
  BOOST_TEST(put(Kind::reply).status == MOLT_OK);
  MessageQueue unread;
  std::vector<Job> jobs;
  close(unread, jobs);
  BOOST_TEST(!unread.empty());
  open(id + 1, limits);
  BOOST_TEST(put(Kind::reply).status == MOLT_NO_SERVICE);
}

BOOST_AUTO_TEST_CASE(a_kill_finds_the_calls_that_the_consumer_has_taken) {
  put(Kind::call, {}, 1);
  pop(*front());
  put(Kind::call, {}, 2);
  put(Kind::send);
  put(Kind::call, {}, 3);
  refill_or_idle();
  put(Kind::call, {}, 4);
  std::vector<Caller> callers;
  shut(callers).add_callers(callers);
  std::string calls;
  for (const Caller& caller : callers) calls += std::to_string(caller.call);
  BOOST_TEST(calls == "234");
  BOOST_TEST(put(Kind::reply).status == MOLT_NO_SERVICE);
}

BOOST_AUTO_TEST_SUITE_END()
