// The wire format, from clients that are not nodes.
#include <random>

#include "cluster/connection.hpp"
#include "cluster/wire.hpp"
#include "rig.hpp"

BOOST_AUTO_TEST_SUITE(cluster_wire_test)
using namespace molt::test;
namespace wire = molt::host::cluster;

struct Outsider {
  static molt::host::ClusterSettings settings_for(const NatsServer& server) {
    return {.servers = {fmt::format("nats://127.0.0.1:{}", server.port)}};
  }

  void send(const std::string& packet) {
    connection.publish(wire::inbox_subject("molt", a.node().core().options.node_id, "packet"), packet);
  }
  static std::string packet(wire::NodeId from, std::uint64_t offset, const std::string& frames,
                            std::uint32_t version = wire::wire_version) {
    const wire::PacketHeader header{wire::wire_magic, version, from, 1, 0, offset, 0};
    return std::string(reinterpret_cast<const char*>(&header), sizeof header) + frames;
  }
  static std::string bytes(const wire::Frame& frame) {
    std::string all;
    frame.append_to(all);
    return all;
  }
  static std::string note(wire::NodeId from) {
    return bytes({.from = {from, 1}, .type = molt_type("Note"), .name = "e", .payload = "\x80"});
  }

  NatsServer nats;
  TestNode a{member("a", nats.url(), "node_timeout = '1m'")};
  wire::Dialer dialer{settings_for(nats), "outsider"};
  wire::Connection connection{dialer};

  Outsider() {
    connection.subscribe("molt.molt.to.*.packet", [](const wire::Connection::Message&) {}, {});
  }
};

BOOST_FIXTURE_TEST_CASE(a_client_written_from_the_manual_calls_a_service, Outsider) {
  const Ran ran = run_program(
      {"/usr/bin/python3", source_dir() / "tests/cluster/client.py", std::to_string(nats.port), "a", "e", "from afar"});
  BOOST_TEST(ran.err == "");
  BOOST_TEST(ran.out == "1 from afar\n");
  BOOST_TEST(measure(a, "malformed_total") == 0);
}

BOOST_FIXTURE_TEST_CASE(a_gap_is_counted_and_nothing_past_it_is_delivered, Outsider) {
  const std::size_t size = note(7).size();
  send(packet(7, 0, note(7)));
  send(packet(7, 0, note(7)));
  send(packet(7, 2 * size, note(7)));
  eventually([&] { return measure(a, "stale_total") == 2; });
  BOOST_TEST(measure(a, "gaps_total") == 1);
  BOOST_TEST(a("nodes")[0]["gaps"] == 1);
  BOOST_TEST(a("call e Pass") == "a");
  BOOST_TEST(a("state e")["notes"] == 1);
}

BOOST_FIXTURE_TEST_CASE(malformed_traffic_is_counted_and_dropped, Outsider) {
  const Words bad{"",
                  "short",
                  std::string(200, 'x'),
                  packet(10, 0, note(10), 2),
                  packet(0, 0, note(0)),
                  packet(11, 0, note(11).substr(0, 47)),
                  packet(12, 0, bytes({.kind = wire::FrameKind{200}})),
                  packet(13, 0, bytes({.name = "two words"})),
                  packet(14, 0, bytes({.kind = wire::FrameKind::failure, .type = 99, .payload = "short"})),
                  packet(15, 0, bytes({.kind = wire::FrameKind::call, .name = "e"})),
                  packet(16, 0, bytes({.kind = wire::FrameKind::send_when_ready, .from = {16, 1}, .name = "e"})),
                  packet(17, 0, bytes({.kind = wire::FrameKind::offer, .from = {18, 1}, .name = "pool"}))};
  for (const std::string& each : bad) send(each);
  for (const std::string& hello : {std::string("\xc1"), std::string(100'000, '\x91'), std::string("\x80")})
    connection.publish(wire::hello_subject("molt"), hello);
  eventually([&] { return measure(a, "malformed_total") == static_cast<double>(bad.size() + 3); });
  BOOST_TEST(a("state e")["notes"] == 0);

  // Frames of every kind, with a few bytes changed.
  std::mt19937_64 random(7);
  const std::uint64_t envoy =
      molt::Address::parse(a("stat e")["address"].get<std::string>()).value_or(molt::Address()).raw().id;
  for (wire::NodeId from = 100; from < 1100; ++from) {
    std::string frames;
    for (int i = 0; i < 4; ++i) {
      frames += bytes({static_cast<wire::FrameKind>(random() % 14),
                       random() % 2 * envoy,
                       {from, random() % 3},
                       random() % 2 == 0 ? molt_type("NodeEncode") : random() % 4,
                       random() % 3,
                       random() % 2 == 0 ? "e" : "",
                       std::string(random() % 20, static_cast<char>(random()))});
    }
    frames[random() % frames.size()] = static_cast<char>(random());
    send(packet(from, 0, frames));
  }
  send(packet(9, 0, note(9)));
  eventually([&] { return a("state e")["notes"] == 1; });
  BOOST_TEST(health(a, "a") == "up");
}

BOOST_AUTO_TEST_SUITE_END()
