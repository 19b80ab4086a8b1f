// Seeded random launches, kills, floods, upgrades, bad modules and disconnects on one node, under load.
// MOLT_SOAK_SECONDS says for how long, and MOLT_SOAK_SEED with which seed.
#include <random>

#include "net/peers.hpp"
#include "usage.hpp"

BOOST_AUTO_TEST_SUITE(churn_test)
using namespace molt::test;

class Soak {
 public:
  explicit Soak(unsigned seed) : random_(seed), port_(launch_echo(node)) {
    for (const char* name : {"sink", "left", "right", "source0", "source1", "source2"})
      node(fmt::format("launch mover --name {}", name));
    for (int i = 0; i < 3; ++i) node(fmt::format(R"(send source{} Stream {{"to": "sink"}})", i));
    node(R"(send left Volley {"with": "right"})");
    node(R"(send right Volley {"with": "left"})");
    for (unsigned i = 0; i < 2; ++i) load_.push_back(std::async(std::launch::async, &Soak::talk, this, seed + i));
  }
  Soak(const Soak&) = delete;
  Soak& operator=(const Soak&) = delete;
  ~Soak() { done_ = true; }

  void step() {
    const std::string victim = fmt::format("p{}", pick(slots));
    const std::string other = fmt::format("p{}", pick(slots));
    switch (pick(12)) {
      case 0:
      case 1:
      case 2: return attempt("launches", "launch puppet --name " + victim);
      case 3: return attempt("kills", "kill " + victim);
      case 4: return attempt("stops", "stop " + victim);
      case 5: return attempt("floods", fmt::format(R"(send {} Burst {{"to": "{}", "count": 2000}})", victim, other));
      case 6: return relay(victim, other);
      case 7: return upgrade(fixture(std::array{"first", "widened"}.at(pick(2)), "mover"));
      case 8: return upgrade(pick(2) == 0 ? fixture("common", "puppet") : build_dir() / "modules/echo.so");
      case 9: return bad_module();
      case 10: return attempt("timers", fmt::format(R"(call {} SetTimer {{"after": "{}ms"}})", victim, pick(500)));
      default: ++counts["disconnects"]; Peer(port_).offer(std::string(pick(200'000), 'x'));
    }
  }

  /// With the services that come and go gone, so that two readings compare.
  Usage usage() {
    for (unsigned i = 0; i < slots; ++i) node.respond(fmt::format("kill p{}", i));
    eventually([&] { return connections(node).size() <= load_.size() && mapped_generations("puppet", pid()) <= 1; });
    return usage_of(node);
  }

  void check_outcome() {
    done_ = true;
    for (auto& client : load_) counts["echoes"] += client.get();
    std::uint64_t sent = 0;
    for (const char* name : {"source0", "source1", "source2", "left", "right"}) {
      node(fmt::format("call {} Halt", name));
      sent += tally(name, "sent");
    }
    for (const char* name : {"left", "right"}) {
      eventually([&] { return node(fmt::format("stat {}", name))["calls"] == 0; });
      BOOST_TEST(tally(name, "failed_calls") == 0U);
      counts["calls between movers"] += tally(name, "calls");
    }
    eventually([&] { return tally("sink", "received") >= sent; });
    BOOST_TEST(tally("sink", "received") == sent);
    BOOST_TEST(tally("sink", "out_of_order") == 0U);
    counts["numbered messages"] = sent;
    node("shutdown");
    BOOST_TEST(node.process().wait() == 0);
  }

  NodeProcess node{{}, {fixture("first", "mover"), fixture("none", "faulty")}};
  std::map<std::string, std::uint64_t> counts;

 private:
  static constexpr unsigned slots = 8;

  unsigned pick(unsigned choices) { return random_() % choices; }
  std::string pid() { return std::to_string(node.process().pid()); }
  std::uint64_t tally(const std::string& mover, const char* count) {
    return node("state " + mover)["common"]["counts"][count];
  }

  /// Its service may be missing or ending, but a command never goes unanswered.
  void attempt(const char* kind, const std::string& command) {
    const Json outcome = node.respond(command);
    BOOST_TEST_REQUIRE(outcome.value("code", "") != "timeout", command << ": " << outcome);
    counts[kind] += outcome["ok"] == true ? 1 : 0;
  }

  /// Calls are under way when their callee is killed, and each must end in one way.
  void relay(const std::string& caller, const std::string& callee) {
    auto relayed = std::async(std::launch::async, [&] {
      return node.respond(fmt::format(
          R"(call {0} Relay {{"to": ["{1}", "{1}", "{0}"], "nap": {{"time": "3ms", "text": "ok"}}, "timeout": "1h"}})"
          " --timeout 1m",
          caller, callee));
    });
    if (pick(2) == 0) attempt("kills", "kill " + callee);
    const Json outcome = relayed.get();
    const Json ends = outcome["ok"] == true ? outcome["result"] : Json::array({outcome["code"]});
    BOOST_TEST_REQUIRE(ends.size() == (outcome["ok"] == true ? 3U : 1U));
    for (const std::string end : ends) {
      BOOST_TEST_REQUIRE((end == "ok" || end == "no_service" || end == "service_exited"), outcome);
      ++counts["calls that ended in " + end];
    }
  }

  void upgrade(const fs::path& module) {
    install_variant(node, module, static_cast<int>(++counts["upgrades"]));
    const std::string drops = " --drop common.purses.currency --drop common.purses.coins";
    counts["services moved"] += node("upgrade " + module.stem().string() + drops + " --timeout 1m")["moved"].get<int>();
  }

  void bad_module() {
    node.install(fixture(std::array{"crashes", "unresolved", "wrong_abi", "exits"}.at(pick(4)), "faulty"));
    BOOST_TEST_REQUIRE(contains(node.error("upgrade faulty"), "cannot load"));
    ++counts["bad modules"];
  }

  /// One client that stays connected throughout.
  std::uint64_t talk(unsigned seed) {
    std::mt19937 random(seed);
    Peer peer(port_);
    std::uint64_t echoes = 0;
    for (; !done_; std::this_thread::sleep_for(200us)) {
      const std::string text = std::to_string(++echoes) + std::string(random() % 2000, 'e');
      if (peer.ask(text) != text) throw std::runtime_error("an echo was lost or changed");
    }
    return echoes;
  }

  std::mt19937 random_;
  int port_;
  std::atomic<bool> done_{false};
  std::vector<std::future<std::uint64_t>> load_;
};

BOOST_AUTO_TEST_CASE(calls_end_once_order_holds_and_resources_level_off) {
  const std::chrono::milliseconds length(1000 * from_environment("MOLT_SOAK_SECONDS", 6));
  Soak soak(from_environment("MOLT_SOAK_SEED", 1));
  std::vector<Usage> quarters;
  for (int quarter = 1; quarter <= 4; ++quarter) {
    const auto end = std::chrono::steady_clock::now() + length / 4;
    for (int steps = 0; steps < 25 || std::chrono::steady_clock::now() < end; ++steps) soak.step();
    BOOST_TEST_MESSAGE("after quarter " << quarter << ": " << quarters.emplace_back(soak.usage()).text());
  }
  soak.check_outcome();
  for (const auto& [what, count] : soak.counts) BOOST_TEST_MESSAGE(what << ": " << count);
  BOOST_TEST(soak.counts["services moved"] > 0U);
  BOOST_TEST(quarters[3].descriptors <= quarters[1].descriptors + 4);
  BOOST_TEST(quarters[3].files <= quarters[1].files + 4);
  if (sanitized) return;  // a sanitizer holds on to freed memory
  BOOST_TEST(quarters[3].mappings <= quarters[1].mappings + 40);
  BOOST_TEST(quarters[3].resident_kib <= quarters[1].resident_kib + 16'384);
}

BOOST_AUTO_TEST_SUITE_END()
