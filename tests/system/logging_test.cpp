#include <fcntl.h>
#include <sys/stat.h>

#include <csignal>

#include "common.hpp"

BOOST_AUTO_TEST_SUITE(logging_test)
using namespace molt::test;

BOOST_AUTO_TEST_CASE(the_level_can_be_changed_and_a_users_text_stays_on_its_line) {
  TestNode node(puppet_entry("a"));
  node(R"(call a Say {"text": "hidden", "level": "debug"})");
  node("loglevel DEBUG");
  node(R"(call a Say {"text": "shown\nerror \u001b[2J", "level": "debug"})");
  node.await_log("debug [a] shown\\n");
  BOOST_TEST((!contains(node.log(), "hidden") && !contains(node.log(), "\x1b")));
}

BOOST_AUTO_TEST_CASE(json_lines_go_to_a_file_that_sighup_reopens) {
  NodeProcess node("[log]\nfile = 'log'\nformat = 'json'\n" + puppet_entry("a"));
  node.await_log("is ready");
  fs::rename(node.dir / "log", node.dir / "log.1");
  node.process().signal(SIGHUP);
  eventually([&] { return fs::exists(node.dir / "log"); });
  node(R"(call a Say {"text": "a \"quoted\" word"})");
  node.await_log("word\"}\n");
  const std::string log = node.log();
  const Json line = Json::parse(log.substr(log.rfind('{')));
  BOOST_TEST((line["text"] == "a \"quoted\" word" && line["source"] == "a" && line["level"] == "info"));
}

BOOST_AUTO_TEST_CASE(a_blocked_log_file_stops_nobody_and_what_is_dropped_is_counted) {
  const TempDir pipes;
  const std::string pipe = pipes / "pipe";
  BOOST_REQUIRE(mkfifo(pipe.c_str(), 0600) == 0);
  const molt::host::Descriptor unread(open(pipe.c_str(), O_RDWR));
  NodeProcess node("[log]\nfile = '" + pipe + "'\n" + puppet_entry("a"));
  // More than the logger can ever hold: 8 MiB in the write that is blocked, and 8 MiB waiting behind it.
  node(fmt::format(R"(call a Say {{"text": "{}", "times": 5000}} --timeout 60s)", std::string(4000, 'x')));
  eventually([&] { return node("stat logger")["mailbox"] == 0; });
  BOOST_TEST(node(R"(call a Nap {"text": "alive"})") == "alive");
  const Process reader({"cat", pipe});
  eventually([&] { return contains(reader.out(), "log lines were dropped"); });
  node("shutdown");
  BOOST_TEST(node.process().wait() == 0);
}

BOOST_AUTO_TEST_CASE(a_trace_follows_a_request_through_the_calls_that_it_causes) {
  TestNode node(puppet_entry("a") + puppet_entry("b"));
  node("trace a on");
  node(R"(call a Relay {"to": ["b"], "nap": {"text": "deep"}})");
  node("trace a off");
  node(R"(call a Note {"text": "untraced"})");
  node(R"(call a Say {"text": "the end"})");
  node.await_log("the end");
  BOOST_TEST(contains(node.log(), R"([a] {"trace":1,"kind":"call","message":"Relay")"));
  BOOST_TEST(contains(node.log(), R"([b] {"trace":1,"kind":"call","from":"a","message":"Nap")"));
  BOOST_TEST(contains(node.log(), R"([a] {"trace":1,"kind":"reply","from":"b","body":"deep"})"));
  BOOST_TEST(contains(node.log(), R"([a] {"trace":1,"kind":"reply","from":"a","body":["deep"]})"));
  BOOST_TEST(!contains(node.log(), "untraced"));
}

BOOST_AUTO_TEST_CASE(a_trace_has_a_timers_body_and_a_failure_that_goes_to_the_admin) {
  TestNode node(puppet_entry("a"));
  node("trace a on");
  node(R"(call a SetTimer {"text": "rung"})");
  node.error(R"(call a Throw {"code": "no_luck"})");
  node.await_log(R"("kind":"timer","message":"Ring","body":{"text":"rung"}})");
  node.await_log(R"("kind":"failure","from":"a","code":"no_luck")");
}

BOOST_AUTO_TEST_SUITE_END()
