// What one node's admin asks of another node: ordinary calls, to the id 0.
#pragma once

#include <map>

#include "admin/commands.hpp"
#include "base/thread_pool.hpp"
#include "cluster/long_outcomes.hpp"
#include "config/cluster_settings.hpp"
#include "core/router.hpp"
#include "loader/loader.hpp"

namespace molt::host::cluster {

struct NodeReport {
  std::uint64_t services = 0;
  /// The build ids of the generations that are loaded, by module.
  std::map<std::string, std::vector<std::string>> modules;
  std::uint64_t gaps = 0;
  std::uint64_t malformed = 0;
  std::uint64_t undelivered = 0;
};
MOLT_STRUCT(NodeReport, services, modules, gaps, malformed, undelivered)

struct NodeStatus {
  using Reply = NodeReport;
};
MOLT_MESSAGE(NodeStatus)

struct Encoded {
  Address service;
  Bytes payload;
};
MOLT_STRUCT(Encoded, service, payload)

/// Only a service's own node knows the schema of its build.
struct NodeEncode {
  std::string service;
  std::string message;
  std::string json;
  using Reply = Encoded;
};
MOLT_MESSAGE(NodeEncode, service, message, json)

/// Replies with the SHA-256 of the file that an upgrade would load. Needs remote_admin.
struct NodeDigest {
  std::string module;
  using Reply = std::string;
};
MOLT_MESSAGE(NodeDigest, module)

/// Replies with the outcome as the admin's protocol has it. For one that is longer than a page, it replies
/// {"pages": ID, "size": BYTES} instead. Needs remote_admin.
struct NodeCommand {
  std::vector<std::string> words;
  std::string client;
  /// 0 from a node that fetches no pages.
  std::uint64_t page_size = 0;
  using Reply = std::string;
};
MOLT_MESSAGE(NodeCommand, words, client, page_size)

struct NodePage {
  std::uint64_t pages = 0;
  std::uint64_t offset = 0;
  std::uint64_t page_size = 0;
  using Reply = Bytes;
};
MOLT_MESSAGE(NodePage, pages, offset, page_size)

/// Answers those calls, away from the links' thread. Commands may take long, so they have threads of their own.
class NodeCalls {
 public:
  NodeCalls(Router& router, const ServiceTable& services, Loader& loader, const Commands& commands,
            const ClusterSettings& settings, const Traffic& traffic)
      : router_(router),
        services_(services),
        loader_(loader),
        commands_(commands),
        settings_(settings),
        traffic_(traffic) {}

  /// False if it is too busy.
  bool take(std::uint64_t type, std::string_view payload, const Caller& caller);
  /// Takes no more, and gives those under way a moment to be answered.
  void close();
  /// Waits for them, however long they take.
  void stop();

  [[nodiscard]] NodeReport status() const;
  [[nodiscard]] std::string digest(std::string_view module) const;
  [[nodiscard]] std::string file_name(std::string_view module) const;

 private:
  std::string answer(std::uint64_t type, std::string_view payload);
  std::string run(const NodeCommand& command);
  [[nodiscard]] Encoded encode(const NodeEncode& wanted) const;

  Router& router_;
  const ServiceTable& services_;
  Loader& loader_;
  const Commands& commands_;
  const ClusterSettings& settings_;
  const Traffic& traffic_;
  LongOutcomes long_outcomes_;
  std::mutex mutex_;
  std::condition_variable finished_;
  std::size_t unfinished_ = 0;
  bool closed_ = false;
  ThreadPool quick_{"molt-status", 1, 256};
  ThreadPool slow_{"molt-remote", 256, 64};
};

}  // namespace molt::host::cluster
