// Transfers run on three real nodes, while the nodes, the servers and the ways between them fail.
#include <csignal>
#include <mutex>
#include <random>
#include <set>
#include <thread>

#include "fleet.hpp"
#include "support/tcp_proxy.hpp"

BOOST_AUTO_TEST_SUITE(fleet_faults_test)
using namespace molt::test;

namespace {

constexpr int players = 24;

/// A node, with its own ways to the two servers.
struct Host {
  Host(const std::string& name, const NatsServer& nats, const PostgresServer& postgres)
      : to_nats(nats.port),
        to_postgres(postgres.port),
        node(fleet_member(name, fmt::format("'nats://127.0.0.1:{}'", to_nats.port),
                          postgres.service(postgres.url(to_postgres.port)) + vault_kind + plain_vault),
             {vault_build("first")}) {}

  TcpProxy to_nats;
  TcpProxy to_postgres;
  NodeProcess node;
};

struct Transfers {
  Transfers() {
    for (const char* name : {"a", "b", "c"}) hosts.push_back(std::make_unique<Host>(name, nats, postgres));
    await_all();
    for (std::size_t place = 0; place < 2 * hosts.size(); ++place)
      payers.emplace_back([this, place](const std::stop_token& stop) { pay(place % hosts.size(), stop); });
    await_transfers({0, 1, 2});
  }
  ~Transfers() {
    thrown_by([&] { node(2).process().signal(SIGCONT); });  // or its payers would never end
  }

  NodeProcess& node(std::size_t place) { return hosts.at(place)->node; }
  void await_all() { await_spread({&node(0), &node(1), &node(2)}); }

  std::uint64_t highest(int from, int to) { return serials[{from, to}].empty() ? 0 : *serials[{from, to}].rbegin(); }

  /// A Pay's reply counts the payer's transfers to that payee, so two instances of a key would give one number twice.
  void pay(std::size_t place, const std::stop_token& stop) {
    for (std::mt19937 random(std::random_device{}()); !stop.stop_requested(); std::this_thread::sleep_for(5ms)) {
      const int from = static_cast<int>(random() % players);
      const int to = static_cast<int>(random() % 4);
      std::unique_lock lock(mutex);
      const std::uint64_t known = highest(from, to);
      lock.unlock();
      thrown_by([&] {
        const Json books = node(place)(fmt::format("call vault/{} Read --timeout 1s", from));
        stale_reads += books["paid"].value(std::to_string(to), 0U) < known ? 1 : 0;
        const std::uint64_t serial =
            node(place)(fmt::format(R"(call vault/{} Pay {{"to": "{}"}} --timeout 1s)", from, to));
        lock.lock();
        repeats += serials[{from, to}].insert(serial).second ? 0 : 1;
        ++acknowledged.at(place);
      });
    }
  }

  void await_transfers(const std::vector<std::size_t>& places) {
    for (const std::size_t place : places)
      eventually([&, goal = acknowledged.at(place) + 10] { return acknowledged.at(place) >= goal; });
  }

  /// Until the other two have all of the third's entities, and every key answers.
  void await_takeover() {
    await_spread({&node(0), &node(1)});
    for (int player = 0; player < players; ++player)
      eventually(
          [&] { return node(0).respond(fmt::format("call vault/{} Add {{\"gold\": 0}}", player))["ok"] == true; });
    await_transfers({0, 1});
  }

  void await_recovery() {
    eventually([&] { return thrown_by([&] { await_all(); }) == "(nothing thrown)"; });
    await_transfers({0, 1, 2});
  }

  void audit() {
    payers.clear();  // which waits for every call to end
    BOOST_TEST(repeats == 0);
    BOOST_TEST(stale_reads == 0);
    // A call that has timed out may still be on its way, so the books are read until they are at rest.
    std::vector<Json> books;
    eventually([&] {
      const std::vector<Json> before = std::exchange(books, {});
      for (int player = 0; player < players; ++player) {
        for (std::size_t place = 0; place < 2; ++place)
          node(place)(fmt::format("call vault/{} Read --timeout 1min", player));
        books.push_back(node(2)(fmt::format("call vault/{} Read --timeout 1min", player)));
      }
      return node(0)("posts")["pending"] == 0 && before == books;
    });
    audit_books(books, [&](int from, int to) { return highest(from, to); });
    BOOST_TEST(node(0)("posts")["failed"] == 0);
  }

  PostgresServer& postgres = PostgresServer::shared();
  NatsServer nats;
  std::vector<std::unique_ptr<Host>> hosts;
  std::mutex mutex;
  std::map<std::pair<int, int>, std::set<std::uint64_t>> serials;
  std::array<std::atomic<int>, 3> acknowledged{};
  std::atomic<int> repeats = 0;
  std::atomic<int> stale_reads = 0;
  std::vector<std::jthread> payers;
};

}  // namespace

BOOST_FIXTURE_TEST_CASE(a_node_is_killed_and_then_frozen, Transfers) {
  node(2).process().signal(SIGKILL);
  node(2).process().wait();
  await_takeover();
  node(2).start();
  await_recovery();

  node(2).process().signal(SIGSTOP);
  await_takeover();
  node(2).process().signal(SIGCONT);
  node(2).await_log("this node's lease has lapsed, and its entities have passed to the others");
  await_recovery();
  audit();
}

BOOST_FIXTURE_TEST_CASE(each_server_restarts_and_answers_to_commits_are_lost, Transfers) {
  nats.kill();
  for (std::size_t place = 0; place < 3; ++place) node(place).await_log("outside the cluster");
  nats.start();
  await_recovery();

  postgres.stop();
  for (std::size_t place = 0; place < 3; ++place) node(place).await_log("entities cannot save");
  postgres.start();
  await_recovery();

  for (int cuts = 1; cuts <= 3; ++cuts) {
    for (const std::unique_ptr<Host>& host : hosts) host->to_postgres.drop_answer_to("serial");  // a record's field
    for (const std::unique_ptr<Host>& host : hosts) eventually([&] { return host->to_postgres.dropped() == cuts; });
  }
  await_recovery();
  audit();
}

BOOST_FIXTURE_TEST_CASE(a_node_is_cut_off_from_one_server_and_then_from_the_other, Transfers) {
  hosts[2]->to_postgres.mute();
  await_takeover();
  for (int player = 0; player < players; ++player)  // it still reaches them
    eventually([&] { return node(2).respond(fmt::format("call vault/{} Read", player))["ok"] == true; });
  hosts[2]->to_postgres.mend();
  await_recovery();

  hosts[2]->to_nats.cut();
  await_takeover();
  hosts[2]->to_nats.mend();
  await_recovery();
  audit();
}

BOOST_AUTO_TEST_SUITE_END()
