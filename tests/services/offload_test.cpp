#include <future>

#include "services/common.hpp"

BOOST_AUTO_TEST_SUITE(offload_test)
using namespace molt::test;

/// A node with one worker, and a job that is blocked.
struct Blocked {
  Blocked() {
    node("launch services_user --name user");
    outcome = std::async(std::launch::async, [this] {
      return node.respond(call_of("user", "Block", {{"path", node.dir / "job"}}) + " --timeout 60s");
    });
    eventually([&] { return fs::exists(node.dir / "job.began"); });
  }
  ~Blocked() { release(); }
  void release() { write_text(node.dir / "job.go", ""); }

  TestNode node{"workers = 1\noffload_threads = 1"};
  std::future<Json> outcome;
};

BOOST_FIXTURE_TEST_CASE(a_blocked_job_holds_up_neither_the_worker_nor_its_service, Blocked) {
  BOOST_TEST(node("call user Look").is_null());
  release();
  BOOST_TEST(outcome.get()["result"] == "a word that is too long to be stored inline");
}

BOOST_FIXTURE_TEST_CASE(a_kill_fails_the_call_at_once_and_the_job_runs_to_its_end, Blocked) {
  node("kill user");
  BOOST_TEST(outcome.get()["code"] == "service_exited");
  rebuild(node, "services_user");
  node("reload services_user");  // so that only the job keeps the old code loaded
  BOOST_TEST(!fs::exists(node.dir / "job.done"));
  release();
  eventually([&] { return fs::exists(node.dir / "job.done"); });
}

BOOST_FIXTURE_TEST_CASE(an_upgrade_waits_for_the_job, Blocked) {
  rebuild(node, "services_user");
  BOOST_TEST(contains(node.error("upgrade services_user --timeout 200ms"), "an offloaded job"));
  auto upgrade = std::async(std::launch::async, [&] { return node("upgrade services_user --timeout 60s"); });
  release();
  BOOST_TEST(upgrade.get()["moved"] == 1);
  BOOST_TEST(outcome.get()["ok"] == true);
  BOOST_TEST(node("state user")["finished"] == 1);
}

BOOST_AUTO_TEST_CASE(an_exception_reaches_the_caller) {
  TestNode node;
  node("launch services_user --name user");
  BOOST_TEST(node.error(R"(call user Throw {"kind": "own"})") == "no_luck: from the job");
  BOOST_TEST(node.error(R"(call user Throw {"kind": "standard"})") == "handler_failed: from the job");
  BOOST_TEST(contains(node.error("call user Throw"), "not a std::exception"));
}

BOOST_FIXTURE_TEST_CASE(a_module_with_every_thread_busy_holds_up_neither_the_store_nor_the_log, Blocked) {
  node("launch store --name store --config " + Json{{"path", node.dir / "game.db"}}.dump());
  node(R"(call store Put {"key": "k", "value": 1})");
  node.await_log("call store Put");
  BOOST_TEST(!fs::exists(node.dir / "job.done"));
}

BOOST_AUTO_TEST_SUITE_END()
