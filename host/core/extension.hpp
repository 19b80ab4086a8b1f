// How sockets, the cluster and the like plug into the core, which knows none of them.
#pragma once

#include <string_view>
#include <unordered_map>

#include "core/message.hpp"

namespace molt::host {

class Context;

/// A table of functions that modules find by name, and the owner of the Kind::event messages that carry its number.
class Extension {
 public:
  virtual ~Extension() = default;

  [[nodiscard]] virtual std::string_view name() const = 0;
  /// Null if this host's table is older than `revision`.
  [[nodiscard]] virtual const void* table(std::uint32_t revision) const = 0;

  /// In the service's turn: one of its events has reached the front of the mailbox.
  virtual void deliver(Context& /*service*/, const Envelope& /*event*/) {}
  /// In the service's last turn, if Context::use_extensions() was ever called on it.
  virtual void service_ended(ServiceId /*service*/) {}
  /// Any thread, and with every worker stuck: how many sockets each service has, for `stat`.
  virtual std::unordered_map<ServiceId, std::uint64_t> count_sockets() { return {}; }
};

/// The way to other nodes. Any thread calls these, and none may block.
class Remote {
 public:
  virtual ~Remote() = default;

  /// `to` has another node's address, or a name with an '@'. The kind is send, call, reply or failure. Once a call
  /// is accepted, any later failure goes back through Core::fail.
  virtual molt_status send(const molt_target& to, const Envelope& message, std::string_view payload) = 0;
  /// Ends the sender's wait through Core::reply or Core::fail, once the message is in its mailbox or is refused.
  virtual void send_when_ready(const molt_target& to, std::uint64_t type, std::string_view payload,
                               const Caller& sender, std::int64_t timeout) = 0;
  /// The notice goes back through Core::notify_exit.
  virtual void watch(ServiceId watcher, const molt_target& target) = 0;
  virtual void unwatch(ServiceId watcher, const molt_target& target) = 0;
  /// A service that has watched something remote has ended.
  virtual void watcher_ended(ServiceId watcher) = 0;
};

}  // namespace molt::host
