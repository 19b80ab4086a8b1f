// Between the core and the links: messages, the calls that are out on other nodes, watches and `name@*`.
//
// All of it is guarded by the links' mutex, so a link's loss is told after the last message that came over it, and
// before the first of the next. With that mutex held the core is only asked for what stays on this node: anything else
// would come back through Remote, and deadlock.
#pragma once

#include <boost/container_hash/hash.hpp>
#include <boost/unordered/unordered_flat_map.hpp>

#include "cluster/directory.hpp"
#include "cluster/links.hpp"
#include "core/extension.hpp"

namespace molt::host::cluster {

class Router final : public Remote, private Links::Listener {
 public:
  /// Takes a call to the node itself, whose id is 0, and must neither block nor answer at once. False if it is busy.
  using TakeCall = std::function<bool(std::uint64_t type, std::string_view payload, const Caller& caller)>;

  Router(Core& core, const ClusterSettings& settings, Traffic& traffic, TakeCall node_calls);

  molt_status send(const molt_target& to, const Envelope& message, std::string_view payload) override;
  void send_when_ready(const molt_target& to, std::uint64_t type, std::string_view payload, const Caller& sender,
                       Nanos timeout) override;
  void watch(ServiceId watcher, const molt_target& target) override;
  void unwatch(ServiceId watcher, const molt_target& target) override;
  void watcher_ended(ServiceId watcher) override;

  /// Has a service of this node answer to `name@*`: see Directory. False if there are too many such.
  bool offer(std::string_view name, ServiceId service, std::uint64_t revision);
  void withdraw(std::string_view name, ServiceId service);
  void withdraw_all(ServiceId service);
  [[nodiscard]] std::vector<Address> all_named(std::string_view name);

  /// A node, and within it an id or else a name.
  struct Place {
    molt_address address{};
    std::string_view name;
  };
  /// Where a message to this target would go now. Throws if nowhere.
  Place place_of(const molt_target& target);

  Links& links() noexcept { return links_; }

 private:
  /// The most that other nodes can have this one remember, of each of watches and names; and the most calls out.
  static constexpr std::size_t most_entries = std::size_t{1} << 22U;

  using Pair = std::pair<std::uint64_t, std::uint64_t>;

  struct Outstanding {
    NodeId node = 0;
    std::uint64_t serial = 0;
  };

  /// One that a service of this node has asked for.
  struct Watch {
    ServiceId watcher = 0;
    /// As it was written.
    std::string target;
    molt_address service{};
  };

  /// A message that waits for room in a mailbox of this node.
  struct Parcel {
    Caller sender;
    std::uint64_t type = 0;
    std::string payload;
    Nanos deadline = 0;

    [[nodiscard]] std::size_t cost() const noexcept { return sizeof(Parcel) + payload.size(); }
  };

  void linked(NodeId node) override;
  void lost(NodeId node) override;
  bool deliver(NodeId node, const Frame& frame) override;

  molt_status locate(const molt_target& target, Place& place);
  void track(const Envelope& call, NodeId node);
  template <class Which>
  void fail_calls(Which which, std::string_view cause);
  void deliver_request(const Frame& frame);
  void deliver_answer(const Frame& frame);
  void deliver_move(NodeId node, const Frame& frame);
  [[nodiscard]] Error refusal(molt_status status, const Frame& request);
  void refuse(const Caller& caller, const Error& error);
  /// As Core::run_on, but the job never runs on this thread, which holds the mutex.
  bool in_turn(ServiceId id, std::function<void(Context*)> job);

  void take_parcel(const Frame& frame);
  bool await_room(ServiceId target, std::size_t size);
  void flush_parcels(ServiceId target);
  void expire(const Parcel& parcel);
  void lose_parcels(NodeId node);
  void report(const Caller& sender, molt_status status, const Frame& request);

  void serve_watch(NodeId node, const Frame& frame);
  void drop_served(Pair watch);
  void ended(ServiceId service, std::string_view failure);
  void report_exit(Pair watch, molt_address service, std::string_view failure);
  void end_watch(Pair watch, molt_address service, std::string_view failure);
  void cancel_watch(Pair watch);
  void lose_watches(NodeId node);

  Core& core_;
  const ClusterSettings& settings_;
  Traffic& traffic_;
  const TakeCall node_calls_;
  /// By the caller's id and its call. Only these can be answered from the wire: other waits are the node's own.
  boost::unordered_flat_map<Pair, Outstanding> calls_;
  std::uint64_t last_serial_ = 0;
  Directory directory_;
  /// By receiver. One that is here has been asked to tell when it has room.
  std::unordered_map<ServiceId, std::deque<Parcel>> parcels_;
  std::uint64_t parcel_bytes_ = 0;

  /// By the watched node and a token.
  std::map<Pair, Watch> watches_;
  std::map<std::pair<ServiceId, std::string>, Pair> watches_by_target_;
  /// Those of this node's services, by the watching node and its token.
  std::map<Pair, ServiceId> served_;
  /// A service stays here until it ends, so that it is asked only once to tell of that.
  std::unordered_map<ServiceId, std::set<Pair>> served_by_service_;

  Links links_;
};

}  // namespace molt::host::cluster
