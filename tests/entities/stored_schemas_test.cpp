// Promise 4: stored state is checked like running state.
#include "rig.hpp"

BOOST_AUTO_TEST_SUITE(stored_schemas_test)
using namespace molt;
using namespace molt::test;
using namespace vault;

namespace {

/// Its entities are stored, and not live, after each step.
struct Sleepers : Vaults {
  Sleepers() : Vaults({.idle = 1s}) {}

  template <class M>
  ReplyOf<M> visit(const std::string& key, const M& message) {
    ReplyOf<M> reply = ask(key, message);
    pass(3s);
    BOOST_TEST(!is_live(key));
    return reply;
  }
};

}  // namespace

BOOST_AUTO_TEST_CASE(an_upgrade_that_would_lose_a_stored_field_is_refused) {
  Sleepers node;
  BOOST_TEST(node.release("grown") == "");
  node.visit("a", Do{"gems", "", 3});
  node.visit("a", Add{5});
  BOOST_TEST(contains(node.release("first"),
                      "in 1 stored entity of vault); to accept that: molt ctl upgrade vault --drop gems"));
  BOOST_TEST(node.visit("a", Do{"gems"}) == "3");

  BOOST_TEST(node.release("first", {.drop = {"gems"}}) == "");
  node.entities.restart();
  BOOST_TEST(node.visit("a", Read{}).gold == 5);
  BOOST_TEST(node.release("grown") == "");
  BOOST_TEST(contains(node.release("first"), "--drop gems"), "one release's --drop is no later one's");
}

BOOST_AUTO_TEST_CASE(an_old_version_is_migrated_when_it_is_loaded_or_by_command) {
  Sleepers node;
  for (const char* key : {"a", "b", "c"}) node.visit(key, Add{5});
  BOOST_TEST(node.release("migrating") == "");
  BOOST_TEST(node.visit("a", Add{1}) == 6);
  BOOST_TEST(
      contains(node.release("forgetful"), "no migration from state version 1 to 2, for 2 stored entities of vault"));

  host::entity::Entities& entities = *node.entities.running();
  node.books("b");
  const auto migration = entities.migrate(*entities.directory().kinds.declared().front());
  BOOST_TEST((migration.migrated == 2U && migration.left == 0U));
  BOOST_TEST((node.is_live("b") && !node.is_live("c")));
  BOOST_TEST(node.release("forgetful") == "");
  node.entities.restart();
  BOOST_TEST(node.books("c").gold == 5);
}

BOOST_AUTO_TEST_CASE(a_rollback_loses_only_what_is_in_use) {
  Sleepers node;
  node.visit("a", Add{});
  BOOST_TEST(node.release("grown") == "");
  node.visit("a", Add{});
  node.visit("b", Do{"gems", "", 3});
  BOOST_TEST(contains(node.release(""), "vault/b has used it"));
  node.visit("b", Do{"gems", "", -3});
  BOOST_TEST(node.release("") == "");
  node.entities.restart();
  BOOST_TEST(node.books("a").gold == 2);
}

BOOST_AUTO_TEST_CASE(a_crash_before_a_rollbacks_moves_are_stored_leaves_all_readable) {
  Sleepers node;
  node.visit("a", Add{});
  BOOST_TEST(node.release("grown") == "");
  node.visit("a", Add{});
  node.entities.faults = [key = node.store_key("a")](const store::Batch* batch) {
    const bool fails = batch != nullptr && batch->writes.front().key == key;
    return fails ? Vaults::Fate{0, false, Vaults::Fate::Answer::error} : Vaults::Fate();
  };
  BOOST_TEST(node.release("") == "");
  node.entities.restart();
  BOOST_TEST(node.books("a").gold == 2);
}

BOOST_AUTO_TEST_CASE(a_rollback_needs_a_drop_for_one_that_the_bad_build_cannot_start) {
  Sleepers node;
  node.visit("unlucky", Add{});
  BOOST_TEST(node.release("grown") == "");
  node.visit("unlucky", Add{});
  BOOST_TEST(contains(node.release(""), "--drop gems"));
  BOOST_TEST(node.release("", {.drop = {"gems"}}) == "");
  BOOST_TEST(node.books("unlucky").gold == 2);
}

BOOST_AUTO_TEST_CASE(a_rollback_takes_stored_states_back_through_the_hook) {
  Sleepers node;
  node.visit("a", Add{});
  BOOST_TEST(node.release("migrating") == "");
  node.visit("a", Add{});
  BOOST_TEST(node.stored("a").gold == 0);
  BOOST_TEST(node.release("") == "");
  BOOST_TEST(node.stored("a").gold == 2);
}

BOOST_AUTO_TEST_CASE(a_live_entity_moves_with_effects_waiting_and_a_post_on_its_way) {
  Vaults node;
  node.books("a");
  node.set_writes({.delay = host::nanos(1s)});
  const auto paid = node.begin("a", Pay{"a", 5});
  const auto loading = node.begin("b", Add{});
  node.entities.faults = [](const store::Batch*) { return Vaults::Fate{host::nanos(1s)}; };
  BOOST_TEST(node.release("migrating") == "");
  node.pass(5s);
  BOOST_TEST((paid->get() && loading->get()));
  BOOST_TEST((node.books("a").credited.at("a") == 1U && node.books("b").gold == 1));
}

BOOST_AUTO_TEST_CASE(a_canary_stays_live_on_its_build) {
  Sleepers node;
  node.ask("a", Add{});
  BOOST_TEST(contains(node.release("migrating", {.only = node.find("vault/a")}), "only with --trial"));
  BOOST_TEST(node.release("grown", {.only = node.find("vault/a")}) == "");
  node.ask("a", Do{"gems", "", 3});
  node.pass(1min);
  BOOST_TEST(node.ask("a", Do{"gems"}) == "3");
  node.entities.restart();
  BOOST_TEST(node.books("a").gold == 1, "the current build takes what it knows");
}

BOOST_AUTO_TEST_SUITE_END()
