// Isolated modules in a real node: its file, its commands, and its children as processes.
#include <future>

#include "net/peers.hpp"
#include "rig.hpp"

BOOST_AUTO_TEST_SUITE(children_test)
using namespace molt::test;

namespace {

const std::string isolated = with_fragile("isolate = true");

}  // namespace

BOOST_AUTO_TEST_CASE(a_crash_is_reported_once_with_source_lines_and_is_counted) {
  const int port = free_port();
  NodeProcess node(isolated + fmt::format("[metrics]\nlisten = '127.0.0.1:{}'\n", port), {fragile_build("first")});
  const int first = status_of(node)["pid"];
  BOOST_TEST((first != node.process().pid() && generation_of(node)["pid"] == first));
  BOOST_TEST(!contains(read_text(fmt::format("/proc/{}/maps", node.process().pid())), "fragile"));

  BOOST_TEST(
      contains(node.error(R"(call a Add {"crash": "segfault"})"), "crashed: a crashed in Add: SIGSEGV at address 0x0"));
  BOOST_TEST((status_of(node)["pid"] != first && is_gone(first)));
  node.await_log("fragile.cpp:");
  BOOST_TEST(contains(node.log(), "stack of a: #0 fragile.so+0x"));
  BOOST_TEST(count_of("crashed", node.log()) == 1U);

  BOOST_TEST(generation_of(node)["crashes"] == 1);
  BOOST_TEST(node("stat a")["crashes"] == 1);
  BOOST_TEST(contains(run_molt({"top", "--config", node.file()}).out, "1 crashes"));
  Peer scraper(port);
  scraper.send("GET /metrics HTTP/1.0\r\n\r\n");
  BOOST_TEST(contains(scraper.read(), "molt_crashes_total{module=\"fragile\"} 1"));
}

BOOST_AUTO_TEST_CASE(the_report_says_how_it_died) {
  const auto check = [](NodeFolder& node, const std::string& how, const std::string& cause) {
    BOOST_TEST(contains(node.error("call a Add " + Json{{"crash", how}}.dump() + " --timeout 60s"),
                        "crashed: a crashed in Add: " + cause));
    BOOST_TEST(status_of(node)["count"] == 0);
  };
  TestNode node(isolated, {fragile_build("first")});
  check(node, "abort", "SIGABRT");
  check(node, "exit", "it called exit()");
  check(node, "quiet_exit", "it exited with status 4");
  check(node, "overflow", "a stack overflow");
  BOOST_TEST(generation_of(node)["crashes"] == 4);

  node.configure(with_fragile("isolate = true\nhang_after = '2s'"));
  node("apply");
  for (const char* how : {"hang", "chatter"}) check(node, how, "it ran for over 2s (hang_after)");
}

BOOST_AUTO_TEST_CASE(a_kill_from_outside_costs_nothing_and_connections_stay) {
  TestNode node(isolated, {fragile_build("first")});
  const int port = free_port();
  node(fmt::format(R"(launch fragile --name b --config {{"listen": "{}"}})", port));
  Peer player(port);
  BOOST_TEST(player.ask("x\n") == "1\n");
  kill(status_of(node)["pid"], SIGKILL);
  BOOST_TEST(player.ask("x\n") == "2\n");
  node.await_log("the process of fragile crashed: it was killed by SIGKILL");
  player.send("x\ncrash\nx\n");
  player.half_close();
  BOOST_TEST(player.read() == "3\n4\n");
}

BOOST_AUTO_TEST_CASE(handlers_that_hang_keep_no_worker_from_other_services) {
  TestNode node(with_fragile("isolate = true\nhang_after = '1h'", "workers = 1"), {fragile_build("first")});
  node("launch partner --name plain");
  const int child = status_of(node)["pid"];
  for (int i = 0; i < 50; ++i) node(fmt::format("launch fragile --name stuck-{}", i));
  for (int i = 0; i < 50; ++i) node(fmt::format(R"(send stuck-{} Add {{"crash": "hang", "build": "first"}})", i));
  for (int i = 1; i <= 100; ++i) BOOST_TEST(node("call plain Add") == i);
  const fs::directory_iterator threads(fmt::format("/proc/{}/task", child));
  BOOST_TEST(std::distance(begin(threads), end(threads)) < 10);

  std::vector<std::future<Json>> kills;
  for (int i = 0; i < 50; ++i)
    kills.push_back(std::async([&node, i] { return node(fmt::format("kill stuck-{}", i)); }));
  for (auto& each : kills) each.get();
  kill(child, SIGKILL);
  BOOST_TEST(node("call a Add") == 1);
}

BOOST_AUTO_TEST_CASE(a_child_never_outlives_its_node_or_its_generation) {
  NodeProcess node(isolated, {fragile_build("first")});
  const int first = status_of(node)["pid"];
  node("call a Add");
  node.install(fragile_build("grown"));
  node("upgrade fragile");
  const int second = status_of(node)["pid"];
  BOOST_TEST(status_of(node)["count"] == 1);
  eventually([&] { return is_gone(first); });

  kill(second, SIGSTOP);
  node.process().signal(SIGKILL);
  eventually([&] { return is_gone(second); });

  node.process().wait();
  node.start();
  const int third = status_of(node)["pid"];
  kill(third, SIGINT);  // as from a terminal
  node.process().signal(SIGINT);
  BOOST_TEST(node.process().wait() == 0);
  BOOST_TEST(is_gone(third));
  BOOST_TEST(!contains(node.log(), "crashed"));
}

BOOST_AUTO_TEST_CASE(a_module_in_c_goes_on_after_a_kill) {
  TestNode node("[[module]]\nname = 'tally'\nisolate = true\n", {build_dir() / "modules/tally.so"});
  node("launch tally --name tally");
  BOOST_TEST(node("call tally Bump") == 1);
  kill(generation_of(node, "tally")["pid"], SIGKILL);
  BOOST_TEST(node("call tally Bump") == 2);
}

BOOST_AUTO_TEST_CASE(the_commands_that_look_inside_a_service_work) {
  TestNode node("[[module]]\nname = 'puppet'\nisolate = true\n[[service]]\nmodule = 'puppet'\nname = 'a'\n");
  node("call a Note {\"text\": \"kept\"}");
  node("call a Forever");
  BOOST_TEST(node("state a")["notes"] == Json{"kept"});
  BOOST_TEST(contains(node("tasks a").at(0)["where"].get<std::string>(), "puppet.cpp:"));
  BOOST_TEST(node("call a Measure {\"name\": \"games_total\"}") == true);
  const std::string inherited = node(R"(call a Shell {"command": "ls -l /proc/self/fd | grep ' [3-9] ->'"})");
  BOOST_TEST((contains(inherited, "/proc/") && !contains(inherited, "socket:") && !contains(inherited, ".so")),
             inherited);
  const std::string large(3'000'000, 'x');
  BOOST_TEST((node("call a Echo " + Json{{"value", large}}.dump()) == large));
  node("send a Block");
  node("signal a 1");
  BOOST_TEST(node("call a Notes") == Json{"kept"});
}

BOOST_AUTO_TEST_CASE(apply_moves_a_modules_services_out_of_the_node_and_back) {
  TestNode node(with_fragile(""), {fragile_build("first")});
  node("call a Add");
  node.configure(isolated);
  BOOST_TEST(node("apply --dry-run")["changes"].at(0)["change"] == "isolate the module");
  BOOST_TEST(status_of(node)["pid"] == getpid());
  node("launch fragile --name canary");
  node.install(fragile_build("grown"));
  node("upgrade fragile --only canary");
  node("apply");
  BOOST_TEST(status_of(node, "canary")["pid"] != getpid());
  BOOST_TEST(node("apply")["changes"].empty());
  const int child = status_of(node)["pid"];
  BOOST_TEST(child != getpid());
  BOOST_TEST(node("call a Add") == 2);
  node.configure(with_fragile("isolate = false"));
  node("apply");
  BOOST_TEST((status_of(node)["pid"] == getpid() && status_of(node)["count"] == 2));
  eventually([&] { return is_gone(child); });
}

BOOST_AUTO_TEST_CASE(a_wrong_table_is_refused_with_its_line) {
  for (const auto& [table, cause] : std::map<std::string, std::string>{
           {"[module]\nname = 'fragile'", "write [[module]], with two brackets"},
           {"[[module]]\nisolate = true", "say which module this is for"},
           {"[[module]]\nname = 'fragil'", "node.toml:5"},
           {"[[module]]\nname = 'fragile'\n[[module]]\nname = 'fragile'", "another [[module]] is for 'fragile'"},
           {"[[module]]\nname = 'fragile'\nhang_after = '0s'", "it must be at least 10ms"},
           {"[[module]]\nname = 'bank'\nisolate = true", "bank cannot be isolated, since it has data members"}}) {
    const std::vector modules{fragile_build("first"), fixture("bank_unleavable", "bank")};
    BOOST_TEST(contains(thrown_by([&] { const TestNode node(table, modules); }), cause));
    TestNode other({}, modules);
    other.configure(table);
    BOOST_TEST(contains(run_molt({"check", other.file()}).err, cause));
  }
}

BOOST_AUTO_TEST_SUITE_END()
