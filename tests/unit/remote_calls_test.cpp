#include "cluster/remote_calls.hpp"

#include "fixtures/puppet.hpp"
#include "support/world.hpp"

BOOST_AUTO_TEST_SUITE(remote_calls_test)
using namespace molt::host;
using namespace molt::test;

namespace {

/// Another node, which takes every call and answers none.
struct Silence final : Remote, cluster::Links::Listener {
  static constexpr cluster::NodeId far = 2;

  explicit Silence(Core& core) : links(core.options, core.log, settings, traffic, *this), calls(core.router, links) {
    core.router.set_remote(*this);
  }

  void introduce(ServiceId /*service*/) override {}
  bool is_joined() override { return true; }
  molt_status send(const molt_target& /*to*/, const Envelope& message, std::string_view /*payload*/) override {
    const cluster::Links::Guard guard(links);
    calls.track(Caller::of(message), far);
    most = std::max(most, calls.size());
    return MOLT_OK;
  }
  molt_status check_request(const molt_target& /*to*/, std::size_t /*size*/) override { return MOLT_OK; }
  molt_status send_when_ready(const molt_target&, std::uint64_t, std::string_view, const Caller&, Nanos) override {
    return MOLT_REFUSED;
  }
  void watch(ServiceId /*watcher*/, const molt_target& /*target*/) override {}
  void unwatch(ServiceId /*watcher*/, const molt_target& /*target*/) override {}
  void watcher_ended(ServiceId /*watcher*/) override {}
  void linked(cluster::NodeId /*node*/) override {}
  void lost(cluster::NodeId /*node*/) override {}
  bool deliver(cluster::NodeId /*node*/, const cluster::Frame& /*frame*/) override { return false; }

  ClusterSettings settings;
  cluster::Traffic traffic;
  cluster::Links links;
  cluster::RemoteCalls calls;
  std::size_t most = 0;
};

}  // namespace

BOOST_AUTO_TEST_CASE(calls_that_nobody_waits_for_any_more_are_forgotten_and_the_others_are_not) {
  World world;
  Silence silence(world.core);
  world.launch("puppet", "patient", puppet::Config{});
  world.launch("puppet", "hasty", puppet::Config{});
  world.send("patient", puppet::Relay{{"x@far"}, {}, 24h});
  HostCalls::Call from_admin(world.core.router.host_calls());
  world.core.router.call(*molt::Target("x@far").raw(), 1, {}, from_admin.caller());

  const puppet::Texts many(100, "x@far");
  for (int round = 0; round < 40; ++round) {
    world.call("hasty", puppet::Relay{many, {}, 1ms}).value();
    const ServiceId mortal = world.launch("puppet", "mortal", puppet::Config{});
    world.send("mortal", puppet::Relay{many, {}, 24h});
    world.advance(0);
    world.core.launcher.kill(mortal);
    for (const std::string& name : many) world.core.router.call_and_wait(*molt::Target(name).raw(), 1, {}, 0);
  }
  BOOST_TEST(silence.most < 2000U);  // of 12,000

  silence.calls.lost(Silence::far);
  BOOST_TEST(from_admin.get().error().code() == "unreachable");
  BOOST_TEST(molt::detail::decode<puppet::Texts>(*world.call("patient", puppet::Notes{})) ==
             puppet::Texts{"unreachable"});
}

BOOST_AUTO_TEST_SUITE_END()
