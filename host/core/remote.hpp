#pragma once

#include <molt/value.hpp>

#include "base/clock.hpp"
#include "core/service/message.hpp"

namespace molt::host {

/// Tells the service that was given to Remote::introduce of another node. It comes in order with that node's messages.
struct PeerNews {
  std::uint64_t node = 0;
  /// Its counterpart there, on a new link; or 0 when the link has ended.
  ServiceId service = 0;
};
MOLT_MESSAGE(PeerNews, node, service)

/// The way to other nodes. Any thread calls these, and none may block. Each target has another node's address, a name
/// with an '@', or a name for which NameResolver::node_of has the node. That is asked in one step with the queueing.
class Remote {
 public:
  virtual ~Remote() = default;

  /// The kind is send, call, reply or failure. Once a call is accepted, any later failure goes back through
  /// Router::fail.
  virtual molt_status send(const molt_target& to, const Envelope& message, std::string_view payload) = 0;
  /// What send() would say just now to a request with a payload of this size.
  virtual molt_status check_request(const molt_target& to, std::size_t size) = 0;
  /// Unless it refuses at once, it ends the sender's wait through Router::reply or Router::fail.
  virtual molt_status send_when_ready(const molt_target& to, std::uint64_t type, std::string_view payload,
                                      const Caller& sender, Nanos timeout) = 0;
  /// The notice goes back through Router::notify_exit.
  virtual void watch(ServiceId watcher, const molt_target& target) = 0;
  virtual void unwatch(ServiceId watcher, const molt_target& target) = 0;
  /// A service that has watched something remote has ended.
  virtual void watcher_ended(ServiceId watcher) = 0;

  /// Before any link: has this service and its counterparts on other nodes told of each other.
  virtual void introduce(ServiceId service) = 0;
  /// Whether this node is a member of its cluster just now.
  virtual bool is_joined() = 0;
};

}  // namespace molt::host
