// Modules and node files of the release, on today's molt.
#include "net/peers.hpp"
#include "release.hpp"

BOOST_AUTO_TEST_SUITE(released_modules_test)
using namespace molt::test;

std::string released_file(const std::string& name) { return read_text(release_dir / "conf" / (name + ".toml")); }

BOOST_AUTO_TEST_CASE(every_released_node_file_passes_the_check) {
  int checked = 0;
  for (const fs::path& file : fs::directory_iterator(release_dir / "conf")) {
    if (file.extension() != ".toml") continue;
    std::string text = read_text(file);
    for (std::size_t at = 0; (at = text.find("/var/lib/molt")) != std::string::npos;) text.replace(at, 13, "../build");
    const Deployment node(text);
    const Ran ran = run_molt({"check", node.file});
    BOOST_TEST(ran.status == 0, file << ": " << ran.out << ran.err);
    ++checked;
  }
  BOOST_TEST(checked == 7);
}

BOOST_AUTO_TEST_CASE(the_echo_keeps_its_client_through_an_upgrade_to_todays_build_and_back) {
  const int port = free_port();
  Deployment node(released_file("node"), {fmt::format("ECHO_PORT={}", port)});
  node.start(todays_molt);
  Peer client(port);
  BOOST_TEST(client.ask("released") == "released");
  node.install(build_dir() / "modules/echo.so");
  BOOST_TEST(node("upgrade echo")["moved"] == 1);
  BOOST_TEST(client.ask("today") == "today");
  BOOST_TEST(node("rollback echo")["moved"] == 1);
  BOOST_TEST(client.ask("back") == "back");
}

BOOST_AUTO_TEST_CASE(the_released_client_and_agents_work_behind_the_released_gate_and_todays) {
  for (const fs::path& gate : {released_module("gate"), build_dir() / "modules/gate.so"}) {
    const std::string port = std::to_string(free_port());
    Deployment node(released_file("kv"), {"KV_PORT=" + port});
    node.install(gate);
    node.start(todays_molt);
    const Ran ran =
        run_program({release_dir / "build/bin/kv-client", port}, {.input = "set colour blue\nget colour\n"});
    BOOST_TEST(ran.out.ends_with("blue\n"), ran.out << ran.err);
  }
}

BOOST_AUTO_TEST_CASE(the_released_arena_is_played_on_todays_gate_store_and_logger) {
  const int port = free_port();
  Deployment node(released_file("arena"), {fmt::format("ARENA_PORT={}", port)});
  node.start(todays_molt);
  BOOST_TEST(run_program({"curl", "--silent", "--noproxy", "*", fmt::format("http://127.0.0.1:{}/", port)}).out ==
             read_text(release_dir / "build/arena.html"));
  node(fmt::format(R"(launch arena_bots --name bots --config {{"server": "ws://127.0.0.1:{}", "count": 3}})", port));
  eventually([&] { return node("state bots")["playing"] == 3 && node("state bots")["ticks"] > 30; });
  BOOST_TEST(node("state bots")["gaps"] == 0);
  BOOST_TEST(node(R"(call store Scan {"prefix": "account/"})")["entries"].size() == 3U);
  node.end(SIGTERM);
}

BOOST_AUTO_TEST_CASE(a_timer_and_a_kept_reply_cross_from_a_released_build_to_todays_and_back) {
  Deployment node(bare_node + service_entry("auction", "lot", "config.silence = '1h'"));
  node.start(todays_molt);
  node(R"(call lot Bid {"bidder": "Ada", "cents": 5})");
  auto winner = meanwhile([&] { return node.respond("call lot AwaitWinner --timeout 1m"); });
  eventually([&] { return node("state lot")["audience"].size() == 1; });
  const Json state = node("state lot");
  node.install(build_dir() / "modules/auction.so");
  BOOST_TEST(node("upgrade auction")["moved"] == 1);
  BOOST_TEST(node("state lot") == state);
  BOOST_TEST(node("rollback auction")["moved"] == 1);
  node("send lot Close");
  BOOST_TEST(winner.get()["result"] == Json({{"bidder", "Ada"}, {"cents", 5}}));
}

BOOST_AUTO_TEST_CASE(the_released_standard_modules_run_and_upgrade_to_todays) {
  Deployment node(bare_node + service_entry("store", "store") + service_entry("channel", "channel") +
                  service_entry("datacenter", "near") + service_entry("cluster_datacenter", "far") +
                  service_entry("tables", "tables", "config.folder = 'tables'") +
                  service_entry("gate", "gate", "config.listen = '127.0.0.1:0'"));
  write_text(node.dir / "conf/tables/items.toml", "[sword]\ndamage = 5\n");
  const Words modules{"channel", "cluster_datacenter", "datacenter", "gate", "logger", "store", "tables"};
  for (const std::string& module : modules) node.install(released_module(module));
  node.start(todays_molt);
  node(R"(call store Put {"key": "k", "value": 1})");
  std::map<std::string, std::future<Json>> waits;
  for (const std::string name : {"near", "far"}) {
    waits[name] = meanwhile(
        [&node, name] { return node.respond("call " + name + R"( Wait {"key": "k", "timeout": "1m"} --timeout 1m)"); });
    eventually([&] { return !node("state " + name)["waiters"].empty(); });
  }
  for (const std::string& module : modules) {
    node.install(build_dir() / "modules" / (module + ".so"));
    BOOST_TEST(node("upgrade " + module)["moved"] == 1, module);
  }
  BOOST_TEST(node(R"(call store Get {"key": "k"})") == 1);
  for (auto& [name, wait] : waits) {
    node("call " + name + R"( Set {"key": "k", "value": 2})");
    BOOST_TEST(wait.get()["result"] == 2);
  }
}

BOOST_AUTO_TEST_CASE(modules_in_cpp_and_c_are_isolated_and_are_entities_with_no_rebuild) {
  for (const auto& [module, message] : {std::pair("counter", "Add"), std::pair("tally", "Bump")}) {
    Deployment node(bare_node + service_entry(module, "plain") +
                    fmt::format("[[module]]\nname = '{0}'\nisolate = true\n[[entity]]\nmodule = '{0}'\n", module));
    const std::string call_entity = fmt::format("call {}/key {}", module, message);
    node.start(todays_molt);
    BOOST_TEST(node("call plain "s + message) == 1);
    for (const Json& row : node("modules")) {
      if (row["module"] == module) BOOST_TEST_REQUIRE(kill(row["pid"].get<int>(), SIGKILL) == 0);
    }
    BOOST_TEST(node("call plain "s + message) == 2);
    BOOST_TEST(node(call_entity) == 1);
    node.end(SIGKILL);
    node.start(todays_molt);
    BOOST_TEST(node(call_entity) == 2);
  }
}

BOOST_AUTO_TEST_CASE(released_sources_compile_on_todays_sdk) {
  // Between them they use most of the SDK.
  for (const char* source :
       {"examples/arena/login.cpp", "examples/auction/auction.cpp", "examples/kv/agent.cpp", "tests/cluster/envoy.cpp",
        "tests/services/services_user.cpp", "tests/net/puppet.cpp", "tests/fixtures/puppet.cpp"}) {
    const Ran ran = run_program(
        {MOLT_CXX, "-std=c++20", "-fsyntax-only", "-I", source_dir() / "sdk/include", release_dir / source}, {}, 300s);
    BOOST_TEST(ran.status == 0, ran.err);
  }
}

BOOST_AUTO_TEST_SUITE_END()
