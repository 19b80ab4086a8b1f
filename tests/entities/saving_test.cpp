// Promise 2: what was said is saved, whatever the store does.
#include "rig.hpp"

BOOST_AUTO_TEST_SUITE(saving_test)
using namespace molt;
using namespace molt::test;
using namespace vault;
using Answer = Vaults::Fate::Answer;

BOOST_AUTO_TEST_CASE(no_effect_leaves_before_its_state_is_stored) {
  Vaults node;
  node.books("a");
  node.set_writes({.delay = host::nanos(1s)});
  const auto first = node.begin("a", Add{});
  node.pass(1ms);
  const auto read = node.begin("a", Read{});
  std::vector<std::unique_ptr<host::HostCalls::Call>> later;
  for (const char* key : {"a", "a", "b", "c"}) later.push_back(node.begin(key, Add{}));
  node.pass(900ms);
  BOOST_TEST((!first->wait_for(0) && !read->wait_for(0) && node.witness.received.empty()));
  BOOST_TEST(node.core.router.find(*Target("vault/a").raw())->depth == 0U, "it goes on meanwhile");
  node.pass(200ms);
  BOOST_TEST((first->get() && !later[0]->wait_for(0)));
  node.pass(1s);
  BOOST_TEST(detail::decode<std::int64_t>(later[1]->get().value()) == 3);
  BOOST_TEST((read->get() && later[3]->get()));
  BOOST_TEST(node.entities.commits == 2U, "commits are shared");
}

BOOST_AUTO_TEST_CASE(a_key_that_is_only_read_writes_nothing) {
  Vaults node({.idle = 1s});
  node.ask("old", Add{});
  node.pass(2s);
  const auto before = node.entities.store.entries;
  for (const char* key : {"old", "new"}) {
    node.books(key);
    node.ask(key, Do{"sleep", "", 1});
  }
  BOOST_TEST(node.release("grown") == "");
  node.pass(5s);
  BOOST_TEST((!node.is_live("old") && node.entities.store.entries == before));
}

BOOST_AUTO_TEST_CASE(what_start_changes_is_saved_before_any_answer) {
  Vaults node({.config = Value::of(Config{.bonus = 7})});
  node.set_writes({.delay = host::nanos(15s)});  // longer than a start or a call may take
  const auto read = node.begin("a", Read{});
  BOOST_TEST(!read->wait_for(host::nanos(14s)));
  BOOST_TEST(detail::decode<Books>(read->get(host::nanos(1min)).value()).gold == 7);
  BOOST_TEST(node.stored("a").gold == 7);
}

BOOST_AUTO_TEST_CASE(with_a_duration_effects_do_not_wait_and_a_crash_loses_no_more_than_that) {
  Vaults node({.idle = 1min, .save = 10s});
  node.ask("a", Add{});
  node.pass(9s);
  node.ask("a", Add{});
  BOOST_TEST((node.entities.commits == 0U && node.witness.received.size() == 2U));
  node.pass(1100ms);
  node.ask("a", Add{});
  node.entities.restart();
  BOOST_TEST(node.ask("a", Add{10}) == 12);

  node.ask("a", Pay{"b"});
  node.pass(1ms);
  BOOST_TEST((node.stored("a").gold == 11 && node.stored("b").gold == 1), "a post does not wait for that time");
  node.ask("a", Add{});
  node.ask("a", Do{"exit"});
  node.pass(1ms);
  BOOST_TEST(node.stored("a").gold == 12);
}

BOOST_AUTO_TEST_CASE(a_batch_whose_outcome_is_unknown_is_applied_once) {
  const host::Nanos late = host::nanos(15s);
  Vaults node;
  std::int64_t paid = 0;
  for (const Vaults::Fate fate : std::vector<Vaults::Fate>{{0, true, Answer::none},
                                                           {0, false, Answer::none},
                                                           {0, true, Answer::error},
                                                           {0, false, Answer::error},
                                                           {late}}) {
    node.entities.faults = [fate, is_first = true](const store::Batch* batch) mutable {
      return batch != nullptr && std::exchange(is_first, false) ? fate : Vaults::Fate();
    };
    node.ask("a", Pay{"b"});
    node.pass(20s);
    BOOST_TEST(node.stored("a").gold == -++paid);
    BOOST_TEST(node.stored("b").gold == paid);
    BOOST_TEST(node.queue().pending_posts() == 0U);
  }
}

BOOST_AUTO_TEST_CASE(callers_learn_at_their_deadline_what_is_wrong_with_the_store) {
  Vaults node;
  node.books("a");
  node.set_writes({.is_applied = false, .answer = Answer::error});
  const std::string cause = "the store 'store': store_failed: the test has made it fail";
  BOOST_TEST(node.error("vault/a", Add{}) == "timeout: no answer in time: vault/a is waiting to be saved in " + cause);
  BOOST_TEST(contains(node.error("vault/b", Do{"add_to", "vault/a"}, 11s), cause));
  BOOST_TEST(node.books("c").gold == 0, "one with nothing unsaved still answers");
  node.entities.faults = [](const store::Batch*) { return Vaults::Fate{0, false, Answer::none}; };
  BOOST_TEST(contains(node.error("vault/d", Add{}, 5s),
                      "vault/d is waiting to be loaded from the store 'store', which has not answered"));
  BOOST_TEST(node.witness.received.empty());

  node.entities.faults = nullptr;
  node.pass(30s);
  BOOST_TEST((node.stored("a").gold == 1 && node.stored("d").gold == 1));
}

BOOST_AUTO_TEST_CASE(with_too_much_unsaved_requests_stay_in_the_mailbox) {
  Vaults node;
  node.books("a");
  node.set_writes({.is_applied = false, .answer = Answer::error});
  for (int i = 0; i < 1100; ++i) {
    node.send("vault/a", Add{});
    if (i % 50 == 0) node.pass(1ms);
  }
  node.pass(1s);
  BOOST_TEST(node.core.router.find(*Target("vault/a").raw())->depth > 0U);
  node.entities.faults = nullptr;
  BOOST_TEST(node.books("a").gold == 1100);
  BOOST_TEST(node.witness.received.size() == 1100U);
}

BOOST_AUTO_TEST_CASE(a_coroutine_cannot_pile_up_effects_for_ever) {
  Vaults node;
  node.books("a");
  node.set_writes({.is_applied = false, .answer = Answer::error});
  BOOST_TEST(contains(node.error("vault/a", Do{"loop"}), "a mailbox's worth of its effects was waiting for the store"));
}

BOOST_AUTO_TEST_CASE(a_state_past_its_limit_costs_the_message_that_made_it) {
  Vaults node;
  node.books("a");
  const auto before = node.begin("a", Add{});
  const auto large = node.begin("a", Do{"note", "", 4 << 20});
  BOOST_TEST(node.ask("a", Add{}) == 2);
  BOOST_TEST(contains(large->get().error().what(), "too_large: the state of vault/a would be"));
  BOOST_TEST((before->get() && node.stored("a").notes.empty() && node.witness.received.size() == 2U));
}

BOOST_AUTO_TEST_CASE(a_state_that_cannot_be_read_fails_its_calls_and_stays_as_it_is) {
  Vaults node({.idle = 1s});
  node.ask("a", Add{});
  node.pass(2s);
  auto misfit = node.record("a").as<host::entity::Record>();
  auto unknown = misfit;
  misfit.state = detail::encode(std::map<std::string, std::string>{{"books", "none"}});
  unknown.schema += 2;
  for (const auto& [value, cause] : {std::pair{Value::of("text"), "not an entity's record"},
                                     {Value::of(misfit), "books"},
                                     {Value::of(unknown), "does not have its schema"}}) {
    node.record("a") = value;
    BOOST_TEST(contains(node.error("vault/a", Add{}), cause));
    node.ask("b", Pay{"a"});
    node.pass(2s);
    BOOST_TEST((node.record("a") == value));
  }
  BOOST_TEST(node.queue().failed_posts == 3U);
}

BOOST_AUTO_TEST_CASE(a_node_whose_store_another_has_written_to_saves_no_more) {
  Vaults node;
  node.ask("a", Add{});
  auto& entries = node.entities.store.entries;
  entries.erase(entries.lower_bound(node.entities.running()->keys().leases()));  // as the next node to open it does
  BOOST_TEST(contains(node.error("vault/a", Add{}), "service_exited"));
  BOOST_TEST(contains(node.error("vault/a", Read{}), "another node has written to it"));
  BOOST_TEST(node.stored("a").gold == 1);
}

BOOST_AUTO_TEST_CASE(users_keys_under_molt_are_left_alone) {
  const std::map<std::string, Value> own{{"molt/", Value::of(1)},
                                         {"molt/head/1", Value::of("mine")},
                                         {"molt/head/2", Value::of(std::map<std::string, int>{{"format", 9}})},
                                         {"molt/entity/vault/a", Value::of(2)}};
  Vaults node({}, 0, [&](Vaults& early) { early.entities.store.entries = own; });
  BOOST_TEST(node.ask("a", Add{}) == 1);
  for (const auto& [key, value] : own) BOOST_TEST((node.entities.store.entries.extract(key).mapped() == value), key);
  node.entities.restart();
  BOOST_TEST(node.ask("a", Add{}) == 2);
}

BOOST_AUTO_TEST_SUITE_END()
