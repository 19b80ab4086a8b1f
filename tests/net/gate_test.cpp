#include <sys/resource.h>

#include <thread>

#include "peers.hpp"

BOOST_AUTO_TEST_SUITE(gate_test)
using namespace molt::test;

int launch_gate(NodeFolder& node, Json config = Json::object()) {
  const int port = free_port();
  config["listen"] = std::to_string(port);
  node("launch gate --name gate --config " + config.dump());
  return port;
}

void upgrade(NodeFolder& node, const fs::path& module, int build, int services) {
  write_text(node.dir / "modules" / module.filename(), read_text(module) + std::to_string(build));
  BOOST_TEST_REQUIRE(node("upgrade --timeout 50s " + module.stem().string())["moved"] == services);
}

struct Gated : Stage {
  Puppet watchdog{node, "watchdog"};

  void forward(bool relay) {
    node("call gate GateForward " +
         Json{{"connection", watchdog.last()}, {"agent", puppet.address()}, {"relay", relay}}.dump());
  }
};

BOOST_FIXTURE_TEST_CASE(early_frames_wait_for_the_agent_whether_it_is_handed_the_client_or_relayed_to, Gated) {
  const int port = launch_gate(node);
  for (const bool relay : {false, true}) {
    Peer peer(port);
    peer.send(u16be("early") + u16be("!late 3"));
    peer.half_close();
    watchdog.events(relay ? 3 : 1);
    forward(relay);
    BOOST_TEST(peer.read() == u16be("xxx"));
  }
  BOOST_TEST(puppet.events(6) == "opened, early, closed peer_closed, opened, early, closed peer_closed");
  BOOST_TEST(watchdog.events(4) == "came, left peer_closed, came, left peer_closed");
  BOOST_TEST(node("call gate GateStatus")["clients"] == 0);
}

BOOST_FIXTURE_TEST_CASE(a_kick_flushes_and_tells_both, Gated) {
  Peer peer(launch_gate(node));
  watchdog.events(1);
  forward(false);
  const std::string client = Json{{"connection", watchdog.last()}}.dump();
  puppet("write goodbye", {watchdog.last()});
  node("call gate GateKick " + client);
  BOOST_TEST(peer.read() == u16be("goodbye"));
  BOOST_TEST(puppet.events(2) == "opened, closed kicked");
  BOOST_TEST(watchdog.events(2) == "came, left kicked");
  BOOST_TEST(node("call gate GateWrite " + client) == false);
  BOOST_TEST(contains(thrown_by([&] { forward(false); }), "closed: the client has gone"));
}

BOOST_FIXTURE_TEST_CASE(a_client_that_nobody_takes_is_closed, Gated) {
  const int port = launch_gate(node, {{"forward_timeout", "50ms"}});
  BOOST_TEST(Peer(port).read() == "");
  BOOST_TEST(watchdog.events(2) == "came, left not_forwarded");
  node("kill watchdog");
  BOOST_TEST(Peer(port).read() == "");
  node.await_log("away");
}

BOOST_FIXTURE_TEST_CASE(a_slow_agent_pauses_its_relayed_client_and_a_dead_one_closes_it, Gated) {
  Peer peer(launch_gate(node));
  watchdog.events(1);
  forward(true);
  std::string frames = u16be("!block");
  std::string expected = "opened";
  for (int i = 0; i < 500; ++i) {
    frames += u16be(std::to_string(i));
    expected += fmt::format(", {}", i);
  }
  peer.send(frames);
  eventually([&] { return connections(node)[0]["state"] == "paused"; });
  BOOST_TEST(node("stat puppet")["mailbox"] <= 64);
  node("signal puppet 1");
  BOOST_TEST(puppet.events(501) == expected);
  node("kill puppet");
  BOOST_TEST(peer.read() == "");
  BOOST_TEST(watchdog.events(2) == "came, left owner_exited");
}

BOOST_FIXTURE_TEST_CASE(limits_that_are_not_given_keep_the_gates_own_defaults, Gated) {
  Peer peer(launch_gate(node, {{"net", {{"max_frame", 5}}}}));
  watchdog.events(1);
  forward(false);
  peer.send(u16be("short") + u16be("longer"));
  BOOST_TEST(puppet.events(3) == "opened, short, closed frame_too_large");
  BOOST_TEST(watchdog.events(2) == "came, left frame_too_large");
}

BOOST_FIXTURE_TEST_CASE(a_client_that_is_handed_back_can_be_forwarded_again, Gated) {
  Peer peer(launch_gate(node));
  watchdog.events(1);
  forward(false);
  peer.send(u16be("one") + u16be("!hand gate") + u16be("two"));
  eventually([&] { return connections(node)[0]["owner"] == "gate" && connections(node)[0]["state"] == "paused"; });
  forward(true);
  BOOST_TEST(puppet.events(4) == "opened, one, opened, two");
  peer.close();
  BOOST_TEST(watchdog.events(2) == "came, left peer_closed");
}

BOOST_FIXTURE_TEST_CASE(a_gate_that_stops_takes_along_only_the_clients_that_it_still_has, Gated) {
  const int port = launch_gate(node);
  Peer handed(port);
  watchdog.events(1);
  forward(false);
  Peer relayed(port);
  watchdog.events(2);
  forward(true);
  puppet.events(2);
  node("stop gate");
  BOOST_TEST(relayed.read() == "");
  BOOST_TEST(puppet.events(3) == "opened, opened, closed owner_exited");
  BOOST_TEST(watchdog.events(3) == "came, came, left owner_exited");
  handed.send(u16be("!write here"));
  BOOST_TEST(handed.read(6) == u16be("here"));
}

BOOST_AUTO_TEST_CASE(two_hundred_clients_stay_connected_through_upgrades_each_with_half_a_frame_sent) {
  const fs::path echo = build_dir() / "modules/echo.so";
  TestNode node({}, {echo});
  const int port = launch_echo(node, "", {{"framing", "u16be"}});
  std::vector<Peer> clients;
  while (clients.size() < 200) clients.emplace_back(port);
  for (int build = 1; build <= 6; ++build) {
    const std::string frame = u16be(fmt::format("build {}", build));
    for (Peer& client : clients) client.send(frame.substr(0, build));
    eventually([&] {
      const Json shown = connections(node);
      return std::ranges::count_if(shown, [&](const Json& row) { return row["buffered_in"] == build; }) == 200;
    });
    upgrade(node, echo, build, 1);
    for (Peer& client : clients) {
      client.send(frame.substr(build));
      BOOST_TEST_REQUIRE(client.read(frame.size()) == frame);
    }
  }
  BOOST_TEST(Peer(port).ask(u16be("new")) == u16be("new"));
}

BOOST_AUTO_TEST_CASE(numbered_frames_of_a_thousand_clients_pass_through_fifty_upgrades) {
  const int count = sanitized ? 100 : 1000;
  const int upgrades = sanitized ? 5 : 50;
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
  const fs::path gate = build_dir() / "modules/gate.so";
  TestNode node({}, {Puppet::module(), gate});
  Puppet watchdog(node, "watchdog", R"({"launches": true})");
  const int port = launch_gate(node);
  std::vector<Peer> clients;
  while (std::ssize(clients) < count) clients.emplace_back(port);

  // Each agent answers with its own count, so a gap or a duplicate shows in every later answer.
  int round = 0;
  const auto exchange = [&] {
    const std::string expected = u16be(fmt::format("{0}:{0}", round)) + u16be(fmt::format("{0}:{0}", round + 1));
    for (Peer& client : clients) client.send(u16be(std::to_string(round)) + u16be(std::to_string(round + 1)));
    for (Peer& client : clients) {
      if (const std::string got = client.read(expected.size()); got != expected)
        throw std::runtime_error(fmt::format("a client got {:?} in place of {:?}", got, expected));
    }
    round += 2;
  };
  exchange();
  std::string failure;
  std::jthread traffic([&](const std::stop_token& token) {
    failure = thrown_by([&] {
      while (!token.stop_requested()) exchange();
    });
  });
  for (int build = 1; build <= upgrades; ++build) {
    upgrade(node, gate, build, 1);
    upgrade(node, Puppet::module(), build, count + 1);
  }
  traffic.request_stop();
  traffic.join();
  BOOST_TEST_REQUIRE(failure == "(nothing thrown)");
  exchange();
  BOOST_TEST(round > 4);
  BOOST_TEST(watchdog.events() == "");
  BOOST_TEST(node("call gate GateStatus")["clients"] == count);
}

BOOST_AUTO_TEST_SUITE_END()
