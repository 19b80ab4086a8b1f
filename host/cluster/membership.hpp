// Keeps this node connected to NATS, and a member under its name.
//
// Protocol. A node that connects says hello, listens for one heartbeat, and joins unless a rival has its name. It then
// says hello at every heartbeat. Each hello that comes back to it proves that the others could hear it when that was
// sent, and so extends its lease; the lease ends a heartbeat before they would give it up. A lease that has run out,
// because the server or this process was frozen, is never extended: the node loses its links and connects afresh.
//
// One thread does all this. The connection's thread only notes what it hears, under the mutex, and wakes it.
#pragma once

#include "cluster/links.hpp"

namespace molt::host::cluster {

class Membership {
 public:
  Membership(const CoreOptions& node, Log& log, const ClusterSettings& settings, Traffic& traffic, Links& links);
  Membership(const Membership&) = delete;
  Membership& operator=(const Membership&) = delete;
  ~Membership() { stop(); }

  /// Returns once the first try has ended, whether or not NATS is there. Throws if the node's name is taken.
  void start();
  /// Leaves the cluster.
  void stop();

  /// For more connections to the same servers.
  [[nodiscard]] Dialer& dialer() noexcept { return dialer_; }
  /// Why this node is not a member, or nothing.
  [[nodiscard]] std::string trouble();

 private:
  /// Hello::rank
  enum Rank : std::uint8_t { was_member, newcomer, was_refused };

  void run();
  /// Returns why it ended.
  std::string stay_connected(const std::shared_ptr<Connection>& connection);
  void step(const std::shared_ptr<Connection>& connection, Nanos now);
  void hear(std::string_view data);
  void wake();
  void set_trouble(const std::string& trouble);

  const CoreOptions& node_;
  Log& log_;
  const ClusterSettings& settings_;
  Traffic& traffic_;
  Links& links_;
  const Nanos heartbeat_;
  const Nanos lease_length_;
  Dialer dialer_;

  std::mutex mutex_;
  std::condition_variable changed_;
  Hello own_;
  std::shared_ptr<Connection> joined_;
  /// The members heard of before joining.
  std::map<std::string, NodeId> heard_;
  /// Not before the first hello has come back.
  std::optional<Nanos> join_at_;
  bool has_rival_ = false;
  std::string trouble_ = "it has not connected yet";
  bool tried_ = false;
  bool woken_ = false;
  bool stopping_ = false;
  std::jthread thread_;
};

}  // namespace molt::host::cluster
