// Between the core and the links: messages go out as frames, and each frame that comes in goes to the part it is for.
//
// The links' mutex guards all of those parts, so a link's loss is told after the last message that came over it, and
// before the first of the next. With that mutex held the core is only asked for what stays on this node: anything else
// would come back through Remote, and deadlock. For the same reason jobs are only queued, and never run in place.
#pragma once

#include "cluster/remote_sends.hpp"
#include "cluster/remote_watches.hpp"

namespace molt::host::cluster {

class RemoteRouter final : public Remote, private Links::Listener {
 public:
  /// Takes a call to the node itself, whose id is 0, and must neither block nor answer at once. False if it is busy.
  using TakeCall = std::function<bool(std::uint64_t type, std::string_view payload, const Caller& caller)>;

  RemoteRouter(Router& router, Log& log, const ClusterSettings& settings, Traffic& traffic, TakeCall node_calls);

  molt_status send(const molt_target& to, const Envelope& message, std::string_view payload) override;
  molt_status check_request(const molt_target& to, std::size_t size) override;
  molt_status send_when_ready(const molt_target& to, std::uint64_t type, std::string_view payload, const Caller& sender,
                              Nanos timeout) override {
    return sends_.send(to, type, payload, sender, timeout);
  }
  void watch(ServiceId watcher, const molt_target& target) override { watches_.watch(watcher, target); }
  void unwatch(ServiceId watcher, const molt_target& target) override { watches_.unwatch(watcher, target); }
  void watcher_ended(ServiceId watcher) override { watches_.watcher_ended(watcher); }
  void introduce(ServiceId service) override { links_.introduced = service; }
  bool is_joined() override { return links_.is_open(); }

  Links& links() noexcept { return links_; }
  GlobalNames& names() noexcept { return names_; }

 private:
  void linked(NodeId node) override { names_.linked(node); }
  void greeted(NodeId node, ServiceId service) override { report_peer(node, service); }
  void lost(NodeId node) override;
  bool deliver(NodeId node, const Frame& frame) override;
  void deliver_request(const Frame& frame);
  /// Tells the service that this node introduces of that node's, which is 0 if it has none or is lost.
  void report_peer(NodeId node, ServiceId service);

  Router& router_;
  Traffic& traffic_;
  const TakeCall node_calls_;
  Links links_;
  GlobalNames names_{router_, links_};
  RemoteCalls calls_{router_, links_};
  RemoteSends sends_;
  RemoteWatches watches_{router_, links_, names_};
};

}  // namespace molt::host::cluster
