// Promises 1, 5 and 6: one instance for each key, which starts when it is sent to and ends when it is idle.
#include "rig.hpp"

BOOST_AUTO_TEST_SUITE(activation_test)
using namespace molt;
using namespace molt::test;
using namespace vault;

BOOST_AUTO_TEST_CASE(a_key_is_all_that_follows_the_first_slash) {
  Vaults node;
  for (const std::string& key : {"alice"s, "a/b"s, "a b@c"s, "x@*"s, "\xff\n"s, "\0"s, std::string(190, 'k')}) {
    BOOST_TEST(node.ask(key, Do{"key"}) == key);
    BOOST_TEST(node.ask(key, Add{}) == 1);
  }
  BOOST_TEST(contains(node.error("vault/", Add{}), "no_service: 'vault/' is no entity: a key has 1 to 190 bytes"));
  BOOST_TEST(contains(node.error("vault/" + std::string(191, 'k'), Add{}), "too_large"));
  BOOST_TEST(node.error("other/alice", Add{}) == "no_service: there is no service 'other/alice'");
}

BOOST_AUTO_TEST_CASE(no_service_can_have_an_entitys_name) {
  Vaults node;
  BOOST_TEST(node.ask("a", Do{"register", "vault/b"}) == "no");
  BOOST_TEST(node.ask("a", Do{"register", "vaults/b"}) == "yes");
  BOOST_TEST(contains(thrown_by([&] { node.launch("vault", "vault/c", Config{}); }), "belongs to a kind of entity"));
}

BOOST_AUTO_TEST_CASE(what_is_sent_after_an_erase_has_begun_goes_to_the_next_instance) {
  Vaults node;
  for (int gold = 1; gold <= 3; ++gold) BOOST_TEST(node.ask("a", Add{}) == gold);
  host::HostCalls::Call erased(node.core.router.host_calls());
  node.entities.running()->directory().erase("vault/a", erased.caller());
  BOOST_TEST(node.ask("a", Add{}) == 1);
  BOOST_TEST(node.stored("a").gold == 1);
}

BOOST_AUTO_TEST_CASE(an_idle_entity_ends_and_comes_back_with_its_state) {
  Vaults node({.idle = 1min});
  node.ask("a", Add{5});
  node.ask("a", Do{"tick", "", 1000});
  const std::string first = node.ask("a", Do{"address"});
  node.pass(50s);
  node.books("a");
  node.pass(59s);
  BOOST_TEST(node.is_live("a"));
  node.pass(2s);
  BOOST_TEST(!node.is_live("a"), "its own timer does not keep it");
  BOOST_TEST(node.books("a").gold == 5);
  BOOST_TEST(node.ask("a", Do{"address"}) != first);
}

BOOST_AUTO_TEST_CASE(a_connection_a_reply_or_a_handler_keeps_it_live) {
  Vaults node({.idle = 1s});
  const ConnectionId connection = node.clients.open(node.wake("vault/connected"));
  const auto kept = node.begin("owing", Wait{});
  const auto asleep = node.begin("asleep", Do{"sleep", "", 60'000});
  node.pass(30s);
  for (const char* key : {"connected", "owing", "asleep"}) BOOST_TEST(node.is_live(key), key);
  node.clients.hang_up(connection);
  node.ask("owing", Do{"answer"});
  node.pass(33s);
  BOOST_TEST((kept->get() && asleep->get()));
  for (const char* key : {"connected", "owing", "asleep"}) BOOST_TEST(!node.is_live(key), key);
}

BOOST_AUTO_TEST_CASE(messages_that_meet_one_that_stops_wait_for_the_next_in_order) {
  Vaults node({.config = Value::of(Config{.stop_delay = 2s})});
  node.ask("a", Do{"exit"});
  node.set_writes({.delay = host::nanos(1s)});
  for (const char* note : {"one", "two"}) node.send("vault/a", Do{"note", note});
  node.ask("b", Do{"add_when_ready", "vault/a", 3});
  const Books books = node.books("a");
  BOOST_TEST(books.notes == (Words{"stopped", "one", "two"}));
  BOOST_TEST(books.gold == 3);
}

BOOST_AUTO_TEST_CASE(the_next_instance_waits_for_the_last_commit_of_one_that_is_killed) {
  Vaults node;
  node.set_writes({.delay = host::nanos(3s)});
  const auto unanswered = node.begin("a", Add{5});
  node.pass(1s);
  node.core.launcher.kill(node.find("vault/a"));
  BOOST_TEST(unanswered->get(host::nanos(1ms)).error().code() == "service_exited");
  BOOST_TEST(node.books("a").gold == 5);
  BOOST_TEST(node.witness.received.empty());
}

/// A connection whose hand-over to "guest" waits for a slow commit.
struct HeldHandOver {
  HeldHandOver() {
    node.set_writes({.delay = host::nanos(1s)});
    node.send("vault/door", Add{});
    node.send("vault/door", Do{"hand_over", "vault/guest", static_cast<std::int64_t>(connection)});
  }

  Vaults node;
  const ConnectionId connection = node.clients.open(node.wake("vault/door"));
};

BOOST_FIXTURE_TEST_CASE(a_connection_is_handed_to_an_entity_that_is_not_live, HeldHandOver) {
  node.pass(1ms);
  node.clients.receive(connection, "hello", false);
  node.pass(5s);
  BOOST_TEST(node.clients.at(connection).written == Words{"guest has 1"});
}

BOOST_FIXTURE_TEST_CASE(a_held_hand_over_starts_its_heir_again_if_that_has_ended_meanwhile, HeldHandOver) {
  node.pass(100ms);
  BOOST_REQUIRE(node.is_live("guest"));
  node.core.launcher.kill(node.find("vault/guest"));
  node.clients.receive(connection, "hello", false);
  node.pass(5s);
  BOOST_TEST(node.clients.at(connection).written == Words{"guest has 1"});
}

BOOST_AUTO_TEST_CASE(ids_in_a_loaded_state_match_no_live_one) {
  Vaults node;
  node.ask("a", Do{"keep_timer", "", 5000});
  const auto orphan = node.begin("a", Wait{});
  node.pass(1ms);
  node.entities.restart();

  node.ask("a", Do{"set_timer", "", 5000});
  const auto live = node.begin("a", Wait{});
  BOOST_TEST(node.ask("a", Do{"cancel_timer"}) == "none");
  node.ask("a", Do{"answer"});
  BOOST_TEST(!live->wait_for(host::nanos(6s)));
  BOOST_TEST(node.books("a").gold == 1);
}

BOOST_AUTO_TEST_CASE(a_start_that_fails_tells_its_callers_and_stores_nothing) {
  Vaults node({.config = Value::of(Config{.bonus = 7, .fails_to_start = true})});
  BOOST_TEST(node.error("vault/a", Add{}) == "no_start: vault/a failed to start: as configured");
  BOOST_TEST(node.entities.commits == 0U);
}

BOOST_AUTO_TEST_CASE(no_more_start_than_max_entities) {
  Vaults node({.idle = 1s}, 0, [](Vaults& early) { early.entities.options.max_entities = 2; });
  node.ask("a", Add{});
  node.ask("b", Pay{"c"});
  BOOST_TEST(node.error("vault/d", Add{}) ==
             "refused: cannot start vault/d: 2 entities are live, which is max_entities");
  node.pass(2s);
  BOOST_TEST(node.stored("c").gold == 1, "a post waits for room");
}

BOOST_AUTO_TEST_SUITE_END()
