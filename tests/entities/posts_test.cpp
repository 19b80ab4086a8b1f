// Promise 3: a post takes effect once.
#include "rig.hpp"

BOOST_AUTO_TEST_SUITE(posts_test)
using namespace molt;
using namespace molt::test;
using namespace vault;

BOOST_AUTO_TEST_CASE(a_post_leaves_after_its_commit_and_wakes_the_receiver) {
  Vaults node;
  node.books("a");
  node.set_writes({.delay = host::nanos(1s)});
  node.send("vault/a", Pay{"b", 5});
  node.pass(900ms);
  BOOST_TEST(!node.is_live("b"));
  node.pass(200ms);
  BOOST_TEST((node.is_live("b") && node.queue().pending_posts() == 1U));
  node.pass(1s);
  BOOST_TEST((node.stored("b").gold == 5 && node.queue().pending_posts() == 0U));
}

BOOST_AUTO_TEST_CASE(timed_posts_arrive_by_time_through_idleness_and_restarts) {
  Vaults node({.idle = 1s});
  for (const auto& [note, hours] : {std::pair{"third", 30}, {"first", 1}, {"second", 2}})
    node.ask("a", Do{"post_note_at", note, std::int64_t{hours} * 3'600'000});
  node.pass(59min);
  BOOST_TEST(node.stored("a").notes.empty());
  node.entities.restart();
  node.pass(2min);
  BOOST_TEST(node.stored("a").notes == Words{"first"});
  node.clock.set_wall(node.clock.wall() + host::nanos(48h));
  node.pass(61s);
  BOOST_TEST(node.stored("a").notes == (Words{"first", "second", "third"}));
}

BOOST_AUTO_TEST_CASE(a_cancelled_post_is_not_handled_even_if_it_is_in_the_mailbox) {
  Vaults node;
  node.ask("a", SetAlarm{node.in(1s)});
  node.entities.restart();
  node.ask("a", SetAlarm{});
  node.ask("a", SetAlarm{});
  BOOST_TEST(node.queue().pending_posts() == 0U);

  // The next instance holds both until it is loaded, the cancel first. Their commit may fail, and be made again.
  for (const int ballast : {0, 4 << 20}) {
    node.ask("a", SetAlarm{node.in(1s)});
    node.ask("a", Do{"exit"});
    node.entities.faults = [](const store::Batch* batch) {
      return Vaults::Fate{batch == nullptr ? host::nanos(2s) : 0};
    };
    node.send("vault/a", Do{"note", "", ballast});
    node.ask("a", SetAlarm{});
    node.pass(1min);
    BOOST_TEST(node.books("a").alarms_rung == 0U);
    BOOST_TEST(node.queue().pending_posts() == 0U);
  }
}

BOOST_AUTO_TEST_CASE(an_error_sets_a_post_aside_and_later_ones_pass_it) {
  Vaults node;
  node.ask("b", Do{"refuse", "", 1});
  node.ask("a", Pay{"b", 5});
  node.ask("a", Do{"post", "note vault/b", 1});
  node.entities.restart();
  node.pass(1s);
  BOOST_TEST(node.books("b").notes == Words{"a"});
  BOOST_TEST((node.queue().failed_posts == 1U && node.queue().pending_posts() == 0U));

  node.ask("b", Do{"refuse", "", 0});
  node.retry_posts();
  node.pass(1s);
  BOOST_TEST((node.stored("b").gold == 5 && node.queue().failed_posts == 0U));
}

BOOST_AUTO_TEST_CASE(a_refused_post_undoes_the_handler_that_it_ends) {
  for (const Duration save : {Duration(0s), Duration(1min)}) {
    Vaults node({.save = save});
    node.ask("a", Add{10});
    BOOST_TEST(contains(node.error("vault/a", Pay{"", 5}), "no_service: 'vault/' is no entity"));
    node.send("vault/a", Pay{std::string(191, 'k'), 5});
    BOOST_TEST(contains(node.error("vault/a", Do{"post_large", "", 1 << 20}), "too_large: the post is"));
    BOOST_TEST(node.books("a").gold == 10);
    BOOST_TEST(contains(node.ask("a", Do{"try_post", "nokind/b", 1}), "no [[entity]] has its kind"));
    BOOST_TEST(node.books("a").gold == 11, "one that catches it goes on");
  }
}

BOOST_AUTO_TEST_CASE(a_post_that_is_set_aside_can_be_cancelled) {
  Vaults node;
  node.ask("a", Do{"refuse", "", 1});
  node.ask("a", SetAlarm{node.in(1s)});
  node.pass(2s);
  BOOST_TEST(node.queue().failed_posts == 1U);
  node.ask("a", SetAlarm{});
  BOOST_TEST(node.queue().failed_posts == 0U);
  BOOST_TEST(std::ranges::none_of(node.entities.store.entries,
                                  [](const auto& entry) { return bool(contains(entry.first, "failed/")); }));
}

BOOST_AUTO_TEST_CASE(a_post_can_be_forwarded_and_one_whose_reply_is_dropped_is_set_aside) {
  Vaults node;
  node.ask("a", Do{"post_relay", "vault/b"});
  node.ask("a", Do{"post_relay", ""});
  node.pass(1s);
  BOOST_TEST((node.stored("b").gold == 1 && node.queue().pending_posts() == 1U));
  BOOST_TEST(node.release("grown") == "");
  BOOST_TEST((node.queue().pending_posts() == 0U && node.queue().failed_posts == 1U));
}

BOOST_AUTO_TEST_CASE(only_an_entity_can_post) {
  Vaults node;
  node.launch("vault", "plain", Config{});
  BOOST_TEST(node.error("plain", Pay{"a"}) == "refused: only an entity can post");
  BOOST_TEST(detail::decode<std::string>(node.call("plain", Do{"key"}).value()) == "");
}

BOOST_AUTO_TEST_CASE(no_more_are_pending_than_max_posts) {
  Vaults node({}, 0, [](Vaults& early) { early.entities.options.max_posts = 2; });
  node.ask("a", Pay{"b", 1, node.in(1h)});
  BOOST_TEST(contains(node.error("vault/a", Do{"post", "note vault/b", 2}),
                      "mailbox_full: 2 posts are pending, which is max_posts"));
  node.ask("a", Pay{"b", 1, node.in(1h)});
  node.entities.restart();
  BOOST_TEST(contains(node.error("vault/a", Pay{"b"}), "max_posts"));
  node.pass(2h);
  BOOST_TEST((node.books("b").gold == 2 && node.books("b").notes.empty()));
}

BOOST_AUTO_TEST_CASE(a_post_that_always_ends_its_receiver_is_set_aside) {
  Vaults node;
  node.ask("a", Pay{"b", 1, {}, 1h});
  for (int kills = 0; kills < 10; ++kills) {
    node.pass(1s);
    BOOST_TEST(node.queue().failed_posts == 0U);
    node.core.launcher.kill(node.find("vault/b"));
  }
  node.pass(1s);
  BOOST_TEST(node.queue().failed_posts == 1U);
}

BOOST_AUTO_TEST_CASE(more_posts_than_a_page_holds_keep_their_order) {
  Vaults node;
  const std::size_t count = 5200;
  node.queue().holds_posts = true;
  for (std::size_t i = 0; i < count; ++i) node.send("vault/a", Pay{"b"});
  node.ask("a", SetAlarm{node.in(0s)});
  node.queue().holds_posts = false;
  node.queue().wake();
  node.pass(1s);
  const Books books = node.stored("b");
  BOOST_TEST((books.credited.at("a") == count && books.mistakes == 0U));
}

BOOST_AUTO_TEST_CASE(a_post_that_is_only_in_the_store_can_be_cancelled_twice) {
  Vaults node;
  node.ask("a", SetAlarm{node.in(2h)});
  for (int i = 0; i < 1001; ++i) node.send("vault/b", Pay{"c", 1, node.in(1h)});
  node.books("b");
  node.entities.restart();
  node.ask("a", SetAlarm{});
  node.ask("a", SetAlarm{});
  BOOST_TEST(node.queue().pending_posts() == 1001U);
  node.pass(3h);
  BOOST_TEST((node.stored("c").gold == 1001 && node.stored("a").alarms_rung == 0U));
}

BOOST_AUTO_TEST_SUITE_END()
