#include <sys/resource.h>

#include <thread>

#include "base/clock.hpp"
#include "peers.hpp"

BOOST_FIXTURE_TEST_SUITE(pressure_test, molt::test::Stage)
using namespace molt::test;
using Clock = std::chrono::steady_clock;

/// Sends lines of 1,000 bytes until the node has stopped reading them, and returns how many bytes went.
std::size_t flood(NodeFolder& node, Peer& peer) {
  const std::string line = std::string(999, 'x') + "\n";
  std::size_t sent = 0;
  int stalls = 0;
  Json received;
  eventually([&] {
    const std::size_t before = sent;
    for (std::size_t more = 1; more > 0 && sent < 500'000'000; sent += more)
      more = peer.offer(line.substr(sent % 1000));
    const Json now = connections(node)[0]["received"];
    stalls = std::exchange(received, now) == now && sent == before ? stalls + 1 : 0;
    return stalls == 20;
  });
  return sent;
}

BOOST_AUTO_TEST_CASE(a_client_that_stops_reading_is_cut_and_others_get_every_broadcast) {
  const int port = puppet.listen({{"max_buffered", "1MiB"}});
  const Peer stuck(port);
  puppet.events(1);
  const Json first = puppet.last();
  Peer healthy(port);
  puppet.events(2);
  const Json second = puppet.last();
  std::string taken = "2";
  for (int round = 0; taken == "2" && round < 1000; ++round) {
    taken = puppet("fill 500000", {first, second});
    BOOST_TEST_REQUIRE(healthy.read(500'000).size() == 500'000U);
    BOOST_TEST_REQUIRE(connections(node)[0]["buffered_out"] <= (1 << 20) + 500'000);
  }
  BOOST_TEST(taken == "1");
  BOOST_TEST(puppet.events(3) == "opened, opened, closed slow_reader");
  eventually([&] { return connections(node).size() == 1; });
}

BOOST_AUTO_TEST_CASE(a_client_that_outruns_its_service_waits_and_loses_nothing) {
  Puppet counter(node, "counter", R"({"counts": true})");
  Peer peer(counter.listen({{"framing", "lines"}, {"max_buffered", "1GiB"}}));
  counter.events(1);
  peer.send("!block\n");
  const std::size_t lines = flood(node, peer) / 1000;
  BOOST_TEST(connections(node)[0]["received"] < 200'000);
  node("signal counter 1");
  eventually([&] { return node("state counter")["count"] == lines; });
}

BOOST_AUTO_TEST_CASE(a_full_mailbox_pauses_its_sockets) {
  TestNode small("[[service]]\nmodule = 'puppet'\nname = 'small'\nmailbox_messages = 4\nconfig.counts = true",
                 {Puppet::module()});
  Puppet counter(small, "small", "");
  Peer peer(counter.listen({{"framing", "lines"}, {"max_buffered", "1GiB"}}));
  counter.events(1);
  peer.send("!block\n");
  const std::size_t lines = flood(small, peer) / 1000;
  BOOST_TEST(small("stat small")["mailbox"] <= 5);
  small("signal small 1");
  eventually([&] { return small("state small")["count"] == lines; });
}

BOOST_AUTO_TEST_CASE(frames_past_the_rate_wait_their_turn) {
  Peer peer(launch_echo(node, "", {{"framing", "lines"}, {"max_rate", 100}}));
  const auto began = Clock::now();
  BOOST_TEST(peer.ask(std::string(130, '\n')) == std::string(130, '\n'));
  BOOST_TEST((Clock::now() - began >= 290ms));
}

BOOST_AUTO_TEST_CASE(silence_ends_a_connection_and_a_handshake) {
  const auto began = Clock::now();
  Peer idle(puppet.listen({{"idle_timeout", "100ms"}}));
  BOOST_TEST(idle.read() == "");
  BOOST_TEST((Clock::now() - began >= 100ms));
  BOOST_TEST(puppet.events(2) == "opened, closed idle");
  Peer dawdler(puppet.listen({{"handshake_timeout", "50ms"}}, "ws"));
  dawdler.send("GET / HT");
  BOOST_TEST(dawdler.read() == "");
  BOOST_TEST(puppet.events() == "opened, closed idle");
}

BOOST_AUTO_TEST_CASE(clients_past_the_limit_are_turned_away_until_one_leaves) {
  const int port = launch_echo(node, "", {{"max_clients", 1}});
  Peer first(port);
  BOOST_TEST(first.ask("in") == "in");
  BOOST_TEST(Peer(port).read() == "");
  node.await_log("max_clients");
  first.close();
  await_no_connections();
  BOOST_TEST(Peer(port).ask("in") == "in");
}

#ifndef MOLT_SANITIZED  // UBSan opens a pipe to check each new type, and reports a fault when it cannot
BOOST_AUTO_TEST_CASE(at_the_descriptor_limit_the_node_rests_serves_and_recovers) {
  NodeProcess limited;
  const int port = launch_echo(limited);
  const pid_t pid = limited.process().pid();
  const fs::path proc = fs::path("/proc") / std::to_string(pid);
  Peer early(port);
  BOOST_TEST(early.ask("early") == "early");
  const rlim_t open = std::distance(fs::directory_iterator(proc / "fd"), {});
  const rlimit few{open + 5, open + 5};
  BOOST_TEST_REQUIRE(prlimit(pid, RLIMIT_NOFILE, &few, nullptr) == 0);

  std::vector<Peer> crowd;
  while (crowd.size() < 30) crowd.emplace_back(port);
  limited.await_log("Too many open files");
  clockid_t cpu{};
  BOOST_TEST_REQUIRE(clock_getcpuclockid(pid, &cpu) == 0);
  const auto used = [cpu] { return std::chrono::nanoseconds(molt::host::read_clock(cpu)); };
  const auto before = used();
  std::this_thread::sleep_for(500ms);  // the time in which it must not spin
  BOOST_TEST((used() - before < 100ms));
  BOOST_TEST(early.ask("still") == "still");

  crowd.erase(crowd.begin(), crowd.end() - 1);
  BOOST_TEST(crowd.back().ask("at last") == "at last");
  const std::string log = limited.log();
  BOOST_TEST(log.find("cannot accept clients") == log.rfind("cannot accept clients"));
}

BOOST_AUTO_TEST_CASE(clients_leave_enough_descriptors_to_load_a_module_and_open_a_store) {
  NodeProcess limited({}, {Puppet::module()});
  const int port = launch_echo(limited);
  const rlimit few{128, 128};
  BOOST_TEST_REQUIRE(prlimit(limited.process().pid(), RLIMIT_NOFILE, &few, nullptr) == 0);
  std::vector<Peer> crowd;
  while (crowd.size() < 150) crowd.emplace_back(port);
  limited.await_log("Too many open files");
  limited("launch store --name store");
  limited(R"(call store Put {"key": "k", "value": 1})");
  BOOST_TEST(
      contains(Puppet(limited, "puppet").error("Connect", {{"address", std::to_string(port)}}), "Too many open files"));
}
#endif

BOOST_AUTO_TEST_SUITE_END()
