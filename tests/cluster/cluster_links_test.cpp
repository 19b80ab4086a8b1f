// The ends of a link, without the nodes around them, so that a test decides what happens in which order.
#include "cluster/links.hpp"
#include "rig.hpp"

BOOST_AUTO_TEST_SUITE(cluster_links_test)
using namespace molt::test;
namespace cluster = molt::host::cluster;
using Members = std::map<std::string, cluster::NodeId>;

class End final : public cluster::Links::Listener {
 public:
  End(const NatsServer& nats, molt::host::Log& log, const std::string& name, cluster::NodeId id)
      : settings_{.servers = {fmt::format("127.0.0.1:{}", nats.port)}, .node_timeout = 1h},
        links(options_, log, settings_, traffic, *this) {
    options_.node_name = name;
    options_.node_id = id;
    links.lease = molt::host::never;
    connection->subscribe(cluster::inbox_subject(settings_.name, id, ">"),
                          [this](const cluster::Connection::Message& message) { links.receive(message); }, {});
    connection->flush();
    links.open(connection);
  }
  End(const End&) = delete;
  End& operator=(const End&) = delete;
  ~End() override { connection->close(); }

  void linked(cluster::NodeId /*node*/) override {}
  void lost(cluster::NodeId /*node*/) override {}
  bool deliver(cluster::NodeId /*node*/, const cluster::Frame& /*frame*/) override { return true; }

  /// As at each heartbeat, until a packet has bounced.
  void await_no_link_to(cluster::NodeId node) {
    eventually([&] {
      links.tick();
      const cluster::Links::Guard guard(links);
      return !links.knows(node);
    });
  }

 private:
  molt::host::CoreOptions options_;
  molt::host::ClusterSettings settings_;
  cluster::Dialer dialer_{settings_, "end"};

 public:
  cluster::Traffic traffic;
  const std::shared_ptr<cluster::Connection> connection = std::make_shared<cluster::Connection>(dialer_);
  cluster::Links links;
};

/// Each has greeted the other.
struct Linked {
  Linked() {
    eventually([&] {
      leaver.links.meet(1, "stayer");
      return stayer.links.members() == Members{{"leaver", 2}};
    });
    leaver.links.settle(molt::host::nanos(patience));
  }

  NatsServer nats;
  TestNode node{""};
  molt::host::Log& log = node.node().core().log;
  End stayer{nats, log, "stayer", 1};
  End leaver{nats, log, "leaver", 2};
};

BOOST_FIXTURE_TEST_CASE(no_packet_follows_a_goodbye, Linked) {
  leaver.links.drain();
  eventually([&] { return stayer.links.members().empty(); });
  const std::uint64_t sent = leaver.traffic.packets_sent;
  {
    const cluster::Links::Guard guard(leaver.links);
    BOOST_TEST(leaver.links.queue(1, {.kind = cluster::FrameKind::reply}) == MOLT_UNREACHABLE);
  }
  // A heartbeat of its own, and a new link from the far end, each call for a packet.
  leaver.links.tick();
  stayer.links.meet(2, "leaver");
  eventually([&] { return leaver.traffic.links_lost == 1; });
  leaver.connection->close();
  stayer.await_no_link_to(2);
  BOOST_TEST(leaver.traffic.packets_sent == sent);
  BOOST_TEST(stayer.links.members().empty());
}

BOOST_FIXTURE_TEST_CASE(a_node_that_stops_while_another_joins_is_not_listed_as_lost, Linked) {
  leaver.links.drain();
  End joiner(nats, log, "joiner", 3);
  joiner.links.meet(2, "leaver");
  eventually([&] {
    const cluster::Links::Guard guard(leaver.links);
    return leaver.links.knows(3);
  });
  leaver.connection->close();
  joiner.await_no_link_to(2);
  BOOST_TEST(joiner.links.members().empty());
}

BOOST_FIXTURE_TEST_CASE(one_that_says_no_goodbye_is_listed_as_lost_until_its_name_greets_again, Linked) {
  const Members lost{{"leaver", 0}};
  leaver.connection->close();
  stayer.await_no_link_to(2);
  BOOST_TEST((stayer.links.members() == lost));
  stayer.links.meet(3, "leaver");
  stayer.await_no_link_to(3);
  BOOST_TEST((stayer.links.members() == lost));

  End again(nats, log, "leaver", 4);
  again.links.meet(1, "stayer");
  eventually([&] { return stayer.links.members() == Members{{"leaver", 4}}; });
  again.links.drain();
  eventually([&] { return stayer.links.members().empty(); });
}

BOOST_AUTO_TEST_SUITE_END()
