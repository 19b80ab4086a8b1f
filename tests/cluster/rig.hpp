// NATS servers on loopback, and nodes that use them.
#pragma once

#include <fmt/format.h>

#include <csignal>
#include <future>

#include "node/node.hpp"
#include "support/support.hpp"

namespace molt::test {

class NatsServer {
 public:
  /// `config` is added to its file.
  explicit NatsServer(const std::string& config = {}, bool starts = true) {
    write_text(dir / "nats.conf", fmt::format("listen: '127.0.0.1:{0}'\nserver_name: s{0}\n{1}\n{2}\n", port,
                                              config.find("jetstream") != std::string::npos
                                                  ? ""
                                                  : fmt::format("jetstream {{ store_dir: '{}' }}", dir.path().string()),
                                              config));
    if (starts) start();
  }

  ~NatsServer() {
    if (process_) BOOST_TEST(process_->running(), "nats-server has ended: " << log());
  }

  void start() {
    process_.reset();
    const bool is_debians = fs::exists("/usr/sbin/nats-server");  // which is not on every user's path
    const char* given = std::getenv("MOLT_NATS_SERVER");          // NOLINT(concurrency-mt-unsafe)
    const char* usual = is_debians ? "/usr/sbin/nats-server" : "nats-server";
    process_ = std::make_unique<Process>(Words{given != nullptr ? given : usual, "-c", dir / "nats.conf"});
    eventually([&] {
      if (!process_->running()) throw std::runtime_error("nats-server did not start: " + process_->err());
      return log().find("Server is ready") != std::string::npos;
    });
  }
  void kill() { process_.reset(); }
  void signal(int number) const { process_->signal(number); }
  [[nodiscard]] std::string log() const { return process_->err(); }
  [[nodiscard]] std::string url() const { return fmt::format("'nats://127.0.0.1:{}'", port); }

  const TempDir dir;
  const int port = free_port();

 private:
  std::unique_ptr<Process> process_;
};

/// Short, since a node listens for a tenth of it when it starts; but long enough for a busy machine.
inline const std::string usual_timeout = sanitized ? "node_timeout = '5s'\n" : "node_timeout = '2s'\n";

/// A node's file, with an envoy named "e". `more` follows the keys of [cluster].
inline std::string member(const std::string& name, const std::string& servers, const std::string& more = {}) {
  return fmt::format("name = '{}'\n[[service]]\nmodule = 'envoy'\nname = 'e'\n[cluster]\nservers = [{}]\n{}{}\n", name,
                     servers, more.find("node_timeout") == std::string::npos ? usual_timeout : "", more);
}

inline std::string health(NodeFolder& node, const std::string& of) {
  for (const Json& row : node("nodes")) {
    if (row["node"] == of) return row["health"];
  }
  return "unknown";
}

/// Waits until each can call each other's envoy.
inline void await_links(const std::vector<std::pair<NodeFolder*, std::string>>& nodes) {
  for (const auto& from : nodes) {
    for (const auto& to : nodes)
      eventually([&] { return from.first->respond(fmt::format("call e@{} Pass", to.second))["ok"] == true; });
  }
}

inline double measure(TestNode& node, const std::string& name) {
  for (const auto& feature : node.node().features()) {
    for (const host::Feature::Measure& each : feature->measures()) {
      if (each.name == "molt_cluster_" + name) return each.value;
    }
  }
  throw std::runtime_error("no such measure: " + name);
}

inline Json order(NodeFolder& node, const std::string& verb, const std::string& what = {},
                  const std::string& envoy = "e") {
  return node(fmt::format("call {} Do {} --timeout 60s", envoy, Json{{"verb", verb}, {"what", what}}.dump()));
}

/// How the Notes of a Burst ended, as JSON text.
inline std::string burst(NodeFolder& node, const std::string& fields, const std::string& envoy = "e") {
  return node(fmt::format("call {} Burst {{{}}} --timeout 60s", envoy, fields)).dump();
}

inline Json events(NodeFolder& node, const std::string& envoy = "e") { return node("state " + envoy)["events"]; }

inline void await_event(NodeFolder& node, const std::string& event,
                        std::source_location where = std::source_location::current()) {
  eventually([&] { return std::ranges::count(events(node).get<Words>(), event) > 0; }, where);
}

template <class Work>
auto meanwhile(Work work) {
  return std::async(std::launch::async, std::move(work));
}

/// A call from `from` that the envoy of `at` has received, and keeps unanswered.
inline std::future<Json> kept_call(NodeFolder& from, const std::string& via, NodeFolder& at) {
  auto call = meanwhile([&from, via] {
    return from.respond(fmt::format(R"(call e Pass {{"via": [{}], "keep": true}} --timeout 60s)", via));
  });
  eventually([&] { return !at("state e")["kept"].empty(); });
  return call;
}

inline const std::string short_lease = sanitized ? "name_lease = '5s'\n" : "name_lease = '2s'\n";
inline const std::string with_datacenter = "[[service]]\nmodule = 'cluster_datacenter'\nname = 'dc'\n";

/// For the file of one of three servers, whose route listens on the port `own`.
inline std::string routes_to(const std::array<int, 3>& routes, int own) {
  return fmt::format("cluster {{ name: c, listen: '127.0.0.1:{}', routes: ['nats://127.0.0.1:{}'] }}", own,
                     fmt::join(routes, "', 'nats://127.0.0.1:"));
}

struct TwoNodes {
  explicit TwoNodes(const std::string& more = {}) : a(member("a", nats.url(), more)), b(member("b", nats.url(), more)) {
    await_links({{&a, "a"}, {&b, "b"}});
  }

  NatsServer nats;
  TestNode a;
  TestNode b;
};

struct ThreeNodes : TwoNodes {
  explicit ThreeNodes(const std::string& more = {}) : TwoNodes(more), c(member("c", nats.url(), more)) {
    await_links({{&a, "a"}, {&b, "b"}, {&c, "c"}});
  }

  TestNode c;
};

}  // namespace molt::test
