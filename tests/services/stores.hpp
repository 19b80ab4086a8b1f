// Nodes with a store of either kind, and writers for them.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <string>
#include <thread>
#include <vector>

#include "services/common.hpp"
#include "support/postgres.hpp"

namespace molt::test {

inline std::string launch_on(const fs::path& file, const std::string& name = "store") {
  return "launch store --name " + name + " --config " + Json({{"path", file}, {"lock_timeout", "50ms"}}).dump();
}

inline std::string launch_at(const std::string& url, const std::string& timeout = "30s") {
  return "launch postgres_store --name store --config " + Json({{"url", url}, {"timeout", timeout}}).dump();
}

/// A node whose service "store" is still to be launched.
template <class Node>
struct StoreNode {
  Json ask(const std::string& message, const Json& fields) { return node(call_of("store", message, fields)); }
  void put(const std::string& key, const Json& value) { ask("Put", {{"key", key}, {"value", value}}); }
  Json get(const std::string& key) { return ask("Get", {{"key", key}}); }

  Node node;
};

template <class Node>
struct WithStore : StoreNode<Node> {
  static constexpr const char* module = "store";

  WithStore() { launch(); }
  void launch() { this->node(launch_on(file)); }

  fs::path file = this->node.dir / "game.db";
};

template <class Node>
struct WithPostgres : StoreNode<Node> {
  static constexpr const char* module = "postgres_store";

  WithPostgres() { launch(); }
  void launch() { this->node(launch_at(server.url())); }

  PostgresServer& server = PostgresServer::shared();
};

/// Threads that each write pairs of keys, one batch after another, until the node is gone or they are destroyed.
struct Writers {
  explicit Writers(NodeFolder& node) {
    for (std::size_t writer = 0; writer < acknowledged.size(); ++writer) {
      threads.emplace_back([&, writer](const std::stop_token& stop) {
        ended_by[writer] = thrown_by([&] {
          for (int n = 1; !stop.stop_requested(); acknowledged[writer] = n++) {
            const auto entry = [&](char half) { return Json{{"key", key(writer, n, half)}, {"value", n}}; };
            node(call_of("store", "Batch", {{"writes", {entry('a'), entry('b')}}}));
          }
        });
      });
    }
  }
  static std::string key(std::size_t writer, int n, char half) {
    return std::to_string(writer) + "/" + half + std::to_string(n);
  }
  void await_more() {
    for (const std::atomic<int>& count : acknowledged) eventually([&, goal = count + 10] { return count >= goal; });
  }

  std::array<std::atomic<int>, 4> acknowledged{};
  std::array<std::string, 4> ended_by;
  std::vector<std::jthread> threads;
};

inline void expect_whole_batches(NodeFolder& node, const std::string& store, std::size_t writer, int at_least) {
  const auto count = [&](const char* half) {
    const Json page = node(call_of(store, "Scan", {{"prefix", std::to_string(writer) + half}, {"limit", 10'000}}));
    int last = 0;
    for (const Json& entry : page["entries"]) last = std::max(last, entry["value"].get<int>());
    BOOST_TEST(page["entries"].size() == static_cast<std::size_t>(last));
    return last;
  };
  const int first_halves = count("/a");
  BOOST_TEST(first_halves >= at_least);
  BOOST_TEST(count("/b") == first_halves);
}

}  // namespace molt::test
