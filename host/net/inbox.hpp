// A connection's events, on their way to its owner.
//
// Protocol. The events stay here, in order. What goes into the owner's mailbox is one notification for each, which says
// only "take the next". So a pause or a hand-over never searches a mailbox. A notification takes nothing if it finds
// the connection paused, or was meant for an earlier owner (`epoch_` tells), and new ones are sent when the events may
// go on. They are sent under the lock that guards the owner, so there is never an event with no notification to come.
//
// `ended_` is set with the one NetClosed that is ever queued, and nothing is queued behind that.
#pragma once

#include <list>
#include <molt/net_messages.hpp>

#include "net/reactor.hpp"

namespace molt::host::net {

class Inbox {
 public:
  struct Event {
    std::variant<NetFrame, NetDatagram, NetOpened, NetClosed> message;
    molt_address from{};
    std::size_t size = 0;
  };
  enum class Flow : std::uint8_t {
    go_on,
    backlog,       ///< stop, until take() says that it has drained
    mailbox_full,  ///< stop, until the owner has room
    no_owner,      ///< stop; abandon() is on its way
  };
  struct Taken {
    std::list<Event> event;
    bool drained = false;
  };
  struct Status {
    ServiceId owner;
    std::size_t bytes;
    bool paused;
  };

  Inbox(Reactor& reactor, SocketId id, ServiceId owner) noexcept : reactor_(reactor), id_(id), owner_(owner) {}

  Flow add(Event event);
  /// Queues NetClosed, unless that has been done.
  void end(std::string_view reason);
  /// The same, but first drops the frames and ends any pause.
  void close(std::string_view reason);
  /// Drops everything. Gives the connection's reason, unless it is another's or NetClosed has been taken.
  std::optional<std::string> abandon(ServiceId owner);

  /// In the turn of the service that was notified.
  Taken take(const Envelope& notification);
  /// Whether set_paused() and hand_over() would accept this owner.
  [[nodiscard]] bool is_open_for(ServiceId owner) const;
  void set_paused(ServiceId owner, bool paused);
  molt_status hand_over(ServiceId owner, ServiceId to, NetOpened opened);

  [[nodiscard]] Status status() const;

 private:
  static constexpr std::size_t most_events = 128;
  static constexpr std::size_t most_bytes = 65'536;

  // Under the lock.
  Flow notify();
  void queue_end(std::string_view reason);
  [[nodiscard]] bool held_by(ServiceId service) const noexcept;

  Reactor& reactor_;
  const SocketId id_;
  mutable std::mutex mutex_;
  std::list<Event> events_;
  std::size_t bytes_ = 0;
  ServiceId owner_;
  std::uint64_t epoch_ = 0;
  std::size_t notifications_ = 0;
  bool paused_ = false;
  bool backlogged_ = false;
  bool ended_ = false;
  bool closed_ = false;
};

}  // namespace molt::host::net
