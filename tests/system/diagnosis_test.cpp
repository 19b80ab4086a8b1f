#include <csignal>

#include "common.hpp"

BOOST_AUTO_TEST_SUITE(diagnosis_test)
using namespace molt::test;

Ran http_get(int port, const char* path) {
  return run_program({"curl", "--noproxy", "*", "-sS", "--fail", fmt::format("http://127.0.0.1:{}{}", port, path)});
}

BOOST_AUTO_TEST_CASE(with_every_worker_stuck_the_node_still_answers_warns_signals_and_times_out) {
  const int port = free_port();
  NodeProcess node(fmt::format("stall_after = '50ms'\n[metrics]\nlisten = '{}'\n", port) + puppet_entry("a") +
                   puppet_entry("b"));
  BOOST_TEST(http_get(port, "/healthz").out == "ok\n");
  block(node, "a");
  block(node, "b");
  eventually([&] { return contains(node.process().err(), "b is stalled: puppet generation 1 has been in Block for"); });
  eventually([&] { return contains(node.process().err(), "puppet.cpp:"); });
  BOOST_TEST(node("ping") == "pong");
  BOOST_TEST(node("list").size() == 3U);
  BOOST_TEST(node("stat a")["busy_ms"] > 0);
  eventually([&] { return contains(http_get(port, "/healthz").err, "503"); });
  install_variant(node, fixture("common", "puppet"), 1);
  BOOST_TEST(contains(node.error("upgrade puppet --timeout 100ms"), "stuck in a handler"));

  node("signal a 1");
  node("signal b 1");
  BOOST_TEST(node("upgrade puppet --timeout 60s")["moved"] == 2);
}

BOOST_AUTO_TEST_CASE(a_crash_is_reported_with_its_service_and_the_node_dies_by_the_signal) {
  for (const char* how : {"{}", R"({"by_overflow": true})"}) {
    NodeProcess node(puppet_entry("a"), {},
                     {"ASAN_OPTIONS=handle_segv=0", "TSAN_OPTIONS=handle_segv=0:report_signal_unsafe=0"});
    const std::string build_id = node("describe puppet")["build_id"];
    thrown_by([&] { node(fmt::format("send a Crash {}", how)); });
    BOOST_TEST(node.process().wait() == -SIGSEGV);
    const std::string said = node.process().err();
    for (const std::string& part :
         {"service: a :"s, "message: Crash"s, "module: puppet generation 1"s, build_id, "puppet.cpp:"s})
      BOOST_TEST(contains(said, part));

    node.start();  // which keeps the report, and the copies that a debugger needs
    std::string kept;
    for (const fs::path& file : fs::recursive_directory_iterator(node.dir / "run")) kept += file.filename();
    BOOST_TEST((occurrences(kept, "crash-") == 1U && occurrences(kept, "puppet.1.so") == 2U), kept);
  }
}

BOOST_AUTO_TEST_CASE(promtool_accepts_the_metrics_and_they_are_by_module_and_name) {
  const int port = free_port();
  TestNode node(fmt::format("[metrics]\nlisten = '127.0.0.1:{}'\n", port) + puppet_entry("a"));
  node(R"(call a Spawn {"count": 3})");
  node(R"(launch puppet --name 'q"\uote')");
  BOOST_TEST(node(R"(call a Measure {"name": "logins_total"})") == true);
  BOOST_TEST(node(R"(call a Measure {"name": "bad name"})") == false);
  const std::string page = http_get(port, "/metrics").out;
  BOOST_TEST(contains(page, "molt_services{module=\"puppet\"} 5"));
  BOOST_TEST(contains(page, "logins_total{module=\"puppet\",service=\"a\"} 1"));
  BOOST_TEST(occurrences(page, "molt_service_messages_total{module=\"puppet\"") == 2U);
  const Ran checked = run_program({"promtool", "check", "metrics"}, {.input = page});
  BOOST_TEST(checked.status == 0, checked.out << checked.err);
  BOOST_TEST(http_get(port, "/readyz").out == "ready\n");
}

BOOST_AUTO_TEST_SUITE_END()
