// The same commands to the release and to today's molt. An answer may have gained fields, and must keep all others.
#include "net/peers.hpp"
#include "release.hpp"

BOOST_AUTO_TEST_SUITE(released_commands_test)
using namespace molt::test;

/// In a report, which tells of one run's times and ids, only these fields keep their values. The others keep their
/// types.
const std::set<std::string> stable{"changes", "code", "health", "module", "moved", "name", "node", "ok", "status"};

/// The path of the first thing in `before` that `after` lacks, or nothing. Rows may have been added between others.
std::optional<std::string> first_loss(const Json& before, const Json& after, bool is_exact) {
  std::string differs = fmt::format(" was {:.200}, and is {:.200}", before.dump(), after.dump());
  if (before.is_number() ? !after.is_number() : before.type() != after.type()) return differs;
  if (before.is_object()) {
    for (const auto& [key, value] : before.items()) {
      if (!after.contains(key)) return "." + key + " is gone";
      if (const auto loss = first_loss(value, after[key], is_exact || stable.contains(key))) return "." + key + *loss;
    }
  } else if (before.is_array()) {
    for (std::size_t at = 0; at < before.size(); ++at) {
      const auto keeps = [&](const Json& row) { return !first_loss(before[at], row, is_exact); };
      if (std::none_of(after.begin(), after.end(), keeps))
        return fmt::format("[{}]{}", at, at < after.size() ? *first_loss(before[at], after[at], is_exact) : " is gone");
    }
  } else if (is_exact && before != after) {
    return differs;
  }
  return std::nullopt;
}

enum class Answer : std::uint8_t { exact, report, failure };

struct Twins {
  struct Twin : Deployment {
    Twin(const NatsServer& nats, const std::string& cluster, const fs::path& program, int port)
        : Deployment(fmt::format("{}name = 'n'\nworkers = 2\n[metrics]\nlisten = '{}'\n[cluster]\nname = '{}'\n"
                                 "servers = [{}]\nremote_admin = true\n{}{}",
                                 bare_node, port, cluster, nats.url(), service_entry("store", "store"),
                                 service_entry("echo", "echo", "config.listen = '127.0.0.1:0'"))),
          metrics_port(port) {
      start(program);
      eventually([&] { return (*this)("nodes")[0]["health"] == "up"; });
    }
    const int metrics_port;
  };

  void compare(const std::string& command, Answer kind = Answer::report) const {
    Json before = released.respond(command);
    BOOST_TEST(before["ok"] == (kind != Answer::failure), command << ": " << before);
    // It always warned that a restart would undo the rollback, which today's does only if that is so.
    if (command.starts_with("rollback") && kind != Answer::failure) before["result"].erase("warning");
    const auto loss = first_loss(before, todays.respond(command), kind == Answer::exact);
    BOOST_TEST(!loss, command << ": " << loss.value_or(""));
  }

  void install(const std::string& content) {
    for (Twin* twin : {&released, &todays}) write_text(twin->dir / "build/modules/counter.so", content);
  }

  NatsServer nats;
  Twin released{nats, "released", released_molt, free_port()};
  Twin todays{nats, "todays", todays_molt, free_port()};
};

BOOST_AUTO_TEST_CASE(the_comparison_finds_each_kind_of_loss) {
  const Json before = Json::parse(R"({"rows": [{"name": "a", "count": 1}]})");
  BOOST_TEST(!first_loss(before, Json::parse(R"({"rows": [{}, {"name": "a", "count": 1, "more": 2}]})"), false));
  for (const char* after : {R"({"rows": []})", R"({"rows": [{"name": "a"}]})",
                            R"({"rows": [{"name": "b", "count": 1}]})", R"({"rows": [{"name": "a", "count": "1"}]})"})
    BOOST_TEST(first_loss(before, Json::parse(after), false).has_value(), after);
}

BOOST_FIXTURE_TEST_CASE(each_command_keeps_its_answer, Twins) {
  for (const char* name : {"c", "d", "e"}) compare("launch counter --name "s + name);
  compare(R"(launch auction --name lot --config {"silence": "1h"})");
  for (const char* command :
       {"ping", R"(call c Add {"amount": 5})", "send c Add", "call c Add --timeout 5s", "state c", "on n state c",
        "describe counter", "describe auction", "loglevel", "loglevel warn", "apply --dry-run", "apply",
        R"(call store Put {"key": "k", "value": [1, "two"]})", "call store Scan"})
    compare(command, Answer::exact);
  for (const char* command :
       {"help", "help upgrade", "describe store", "list", "modules", "stat", "stat c",
        "stat --sort messages --limit 10", "trace c on", "trace c off", "netstat", "nodes", "stop d", "kill e"})
    compare(command);

  const std::string counter = read_text(released_module("counter"));
  install(counter + "2");
  for (const char* command : {"upgrade counter --dry-run", "upgrade counter --only c", "modules",
                              "upgrade counter --timeout 10s", "upgrade counter", "rollback counter"})
    compare(command);
  install(counter + "3");
  compare("upgrade counter --cluster");
  install(counter + "4");
  compare("reload counter");

  compare(R"(send c AddLater {"target": "c", "ms": 600000})");
  for (const Twin* twin : {&released, &todays}) eventually([&] { return !(*twin)("tasks c").empty(); });
  compare("tasks c");
  compare("upgrade counter --timeout 50ms", Answer::failure);
  compare("kill c");
  compare("shutdown");
}

BOOST_FIXTURE_TEST_CASE(each_failure_keeps_its_code, Twins) {
  compare("launch counter --name c");
  compare("launch auction --name lot");
  install("not a module");
  for (const char* command : {"nonsense",
                              "call",
                              "call nobody Add",
                              "call c Nonsense",
                              R"(call c Add {"amount": "five"})",
                              R"(call c Add {"amont": 5})",
                              R"(call c AddLater {"target": "nobody"})",
                              R"(call lot Bid {"cents": 0})",
                              "call lot AwaitWinner --timeout 10ms",
                              "signal c 1",
                              "call c@elsewhere Add",
                              "launch nothing",
                              "launch counter --name c",
                              R"(launch auction --config {"silence": 5, "more": 1})",
                              "state nobody",
                              "stop nobody",
                              "describe nothing",
                              "upgrade counter",
                              "upgrade nothing",
                              "rollback counter",
                              "loglevel loud",
                              "stat --sort nothing",
                              "on elsewhere ping"})
    compare(command, Answer::failure);
}

BOOST_FIXTURE_TEST_CASE(each_program_s_ctl_works_with_the_other_s_node, Twins) {
  compare("launch counter --name c");
  for (const Words& words : {Words{"call", "c", "Add", R"({"amount": 5})"}, Words{"--json", "state", "c"},
                             Words{"--node", "n", "ping"}, Words{"call", "nobody", "Add"}, Words{"nonsense"}}) {
    const Ran before = todays.ctl(released_molt, words);
    const Ran after = released.ctl(todays_molt, words);
    BOOST_TEST(before.status == after.status, words.front());
    BOOST_TEST(before.out == after.out);
  }
  BOOST_TEST(todays("state c") == Json({{"sum", 5}}));
}

BOOST_FIXTURE_TEST_CASE(each_route_and_series_is_still_served, Twins) {
  const auto get = [](const Twin& twin, const char* route) {
    return run_program(
        {"curl", "-sf", "--noproxy", "*", fmt::format("http://127.0.0.1:{}/{}", twin.metrics_port, route)});
  };
  for (const char* route : {"healthz", "readyz"}) {
    BOOST_TEST(get(todays, route).status == 0);
    BOOST_TEST(get(todays, route).out == get(released, route).out);
  }
  compare(R"(call store Put {"key": "k", "value": 1})");
  const std::string served = get(todays, "metrics").out;
  std::istringstream lines(get(released, "metrics").out);
  int series = 0;
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("# HELP")) continue;
    const std::string part = line.starts_with('#') ? line : line.substr(0, line.rfind(' ') + 1);
    BOOST_TEST(served.find(part) != std::string::npos, part << " is gone");
    ++series;
  }
  BOOST_TEST(series > 40);
}

BOOST_AUTO_TEST_SUITE_END()
