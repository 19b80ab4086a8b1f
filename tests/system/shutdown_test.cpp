#include <csignal>

#include "common.hpp"

BOOST_AUTO_TEST_SUITE(shutdown_test)
using namespace molt::test;

BOOST_AUTO_TEST_CASE(launched_then_unique_then_configured_services_stop_and_timers_do_not_delay_it) {
  const auto telling = [](const char* name) {
    return puppet_entry(name, fmt::format("config = {{greeting = '{}', stop_tells = 'store'}}", name));
  };
  NodeProcess node(puppet_entry("store") + telling("first") + telling("second"));
  const auto spawn = [&](const char* greeting, const char* more) {
    node(fmt::format(
        R"(call store Spawn {{"config": {{"greeting": "{}", "stop_tells": "store", "stop_takes": "20ms"}}, {}}} --timeout 60s)",
        greeting, more));
  };
  spawn("older", R"("unique": true, "name": "older")");
  spawn("agent", R"("count": 1000)");
  spawn("newer", R"("unique": true, "name": "newer")");
  node(R"(call first SetTimer {"after": "1h"})");
  node("call second Forever");
  node.process().signal(SIGTERM);
  BOOST_TEST(node.process().wait() == 0, node.process().err());

  const std::string log = node.log();
  BOOST_TEST(occurrences(log, "stopped agent") == 1000U);
  std::size_t previous = 0;
  for (const char* next : {"stopped agent", "stopped newer", "stopped older", "stopped second", "stopped first"}) {
    BOOST_TEST((log.find(next) != std::string::npos && log.find(next) > previous), next);
    previous = log.rfind(next);
  }
  BOOST_TEST(log.ends_with("has stopped\n"));
}

BOOST_AUTO_TEST_CASE(a_crowd_that_saves_in_stop_is_not_refused_by_a_full_mailbox) {
  NodeProcess node(puppet_entry("store", "mailbox_messages = 2"));
  node(R"(call store Spawn {"config": {"greeting": "agent", "stop_tells": "store"}, "count": 1000} --timeout 60s)");
  node.process().signal(SIGTERM);
  BOOST_TEST(node.process().wait() == 0, node.process().err());
  BOOST_TEST(occurrences(node.log(), "stopped agent") == 1000U);
}

BOOST_AUTO_TEST_CASE(a_stuck_service_is_killed_and_those_after_it_still_stop) {
  NodeProcess node("shutdown_timeout = '1h'\n" + puppet_entry("store") +
                   puppet_entry("later", "config = {greeting = 'later', stop_tells = 'store'}") +
                   puppet_entry("stuck", "stop_timeout = '100ms'"));
  const std::string address = node("stat stuck")["address"];
  block(node, "stuck");
  node.process().signal(SIGTERM);
  node.await_log("stopped later");
  node.ctl({"signal", address, "1"});
  BOOST_TEST(node.process().wait() == 1);
  BOOST_TEST(contains(node.process().err(), "stuck: killed, after it was stuck in a handler"));
}

BOOST_AUTO_TEST_CASE(at_the_deadline_the_late_are_named_and_the_status_is_1) {
  NodeProcess node("shutdown_timeout = '200ms'\n" + puppet_entry("dawdler", "config.stop_takes = '1h'"));
  node.process().signal(SIGINT);
  BOOST_TEST(node.process().wait() == 1);
  BOOST_TEST(contains(node.process().err(), "dawdler did not stop in time"));
}

BOOST_AUTO_TEST_CASE(those_whose_turn_had_not_come_by_the_deadline_are_late_too) {
  NodeProcess node("shutdown_timeout = '1ns'\n" + puppet_entry("first") + puppet_entry("second"));
  node.process().signal(SIGTERM);
  BOOST_TEST(node.process().wait() == 1);
  BOOST_TEST(contains(node.process().err(), "first, second did not stop in time"));
}

BOOST_AUTO_TEST_CASE(a_second_signal_ends_it_at_once) {
  NodeProcess node("shutdown_timeout = '1h'\n" + puppet_entry("a"));
  block(node, "a");
  node.process().signal(SIGTERM);
  eventually([&] { return contains(node.error("ping"), "stopping"); });
  node.process().signal(SIGTERM);
  BOOST_TEST(node.process().wait() == 128 + SIGTERM);
}

BOOST_AUTO_TEST_CASE(systemd_is_told_of_readiness_and_of_the_stop) {
  const TempDir sockets;
  const std::string socket = sockets / "notify";
  const Process systemd({"socat", "-u", "UNIX-RECV:" + socket, "-"});
  eventually([&] { return fs::exists(socket); });
  NodeProcess node({}, {}, {"NOTIFY_SOCKET=" + socket});
  eventually([&] { return systemd.out() == "READY=1"; });
  node("shutdown");
  eventually([&] { return systemd.out() == "READY=1STOPPING=1"; });
}

BOOST_AUTO_TEST_SUITE_END()
