// An ordered stream of frames to and from each other node, over a transport that may lose any packet.
//
// Protocol. Each end gives a link a number, higher than any that it has used, and every packet names both. Frames wait
// until the far number is known. Within one pair of numbers, `offset` counts the bytes of frames sent before, and `ack`
// those received. So a receiver gets an unbroken prefix of the stream, or knows that it has not:
//   - an end that finds a gap, hears nothing for node_timeout, or has a packet bounce, forgets the link. The next one
//     has a new number, by which the far end learns to forget its side too;
//   - a packet that names an old number is dropped, so nothing that was stuck in a frozen server comes back to life;
//   - a node that was frozen itself finds its lease over, and drops what was waiting in its socket;
//   - a goodbye is the last packet. The far end forgets the link at it, and would take any other for a new one.
// At most a window of bytes is unacknowledged, so a slow node fills its own outboxes and not the server.
//
// One mutex guards all of this, and the Listener's state too. One thread at a time writes, without the mutex, which
// `writing_` ensures. That is the writer thread, which thereby batches whatever was queued during its last write; but a
// small packet on an idle link cannot fill the socket, so its sender writes it and saves a wake-up.
#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <thread>

#include "cluster/connection.hpp"
#include "cluster/wire.hpp"
#include "core/log.hpp"
#include "core/options.hpp"

namespace molt::host::cluster {

class Links {
 public:
  /// Called with the mutex held.
  class Listener {
   public:
    virtual ~Listener() = default;
    /// A stream to this node begins.
    virtual void linked(NodeId node) = 0;
    /// Its first frames have come. `service` is the one that it introduces, or 0.
    virtual void greeted(NodeId /*node*/, ServiceId /*service*/) {}
    /// The streams to and from it have ended, and what was in them may or may not have arrived.
    virtual void lost(NodeId node) = 0;
    /// False if the frame makes no sense.
    virtual bool deliver(NodeId node, const Frame& frame) = 0;
  };

  /// Holds the mutex, and at its end sends what was queued.
  class Guard {
   public:
    explicit Guard(Links& links) : links_(links), lock_(links.mutex_) {}
    Guard(const Guard&) = delete;
    Guard& operator=(const Guard&) = delete;
    ~Guard() { links_.flush(lock_); }  // NOLINT(bugprone-exception-escape): only if memory runs out

   private:
    Links& links_;
    std::unique_lock<std::mutex> lock_;
  };

  Links(const CoreOptions& node, Log& log, const ClusterSettings& settings, Traffic& traffic, Listener& listener);
  Links(const Links&) = delete;
  Links& operator=(const Links&) = delete;
  ~Links();

  // These take the mutex.

  void open(std::shared_ptr<Connection> connection);
  /// Loses every link.
  void close();
  /// Waits until each member has said who answers to which name there.
  void settle(Nanos timeout);
  /// Says goodbye on each link, and waits a moment for that to be written. Nothing can be queued afterwards.
  void drain();
  /// Makes sure of a link to this member.
  void meet(NodeId node, std::string_view name);
  void receive(const Connection::Message& message);
  /// Pings each link, and loses the silent ones.
  void tick();
  /// By name. 0 stands for one that has greeted this node, and was lost without a goodbye.
  [[nodiscard]] std::map<std::string, NodeId> members();

  /// Whether this node is a member.
  [[nodiscard]] bool is_open();

  /// The service that each greeting introduces.
  std::atomic<ServiceId> introduced{0};
  /// Until when the other nodes cannot have given this one up.
  std::atomic<Nanos> lease{0};

  // These need a Guard.

  /// MOLT_UNREACHABLE, MOLT_TOO_LARGE, or for a request MOLT_MAILBOX_FULL.
  molt_status queue(NodeId node, const Frame& frame);
  /// What queue() would say to a frame of this kind and size.
  [[nodiscard]] molt_status check(NodeId node, FrameKind kind, std::size_t size) const;
  void queue_to_all(const Frame& frame);
  [[nodiscard]] bool knows(NodeId node) const { return peers_.contains(node); }
  /// 0 if there is no such member.
  [[nodiscard]] NodeId named(std::string_view name) const;
  /// The longest payload of a frame that has no name.
  [[nodiscard]] std::size_t room() const noexcept { return max_payload_ - sizeof(PacketHeader) - Frame().size(); }

 private:
  struct Subjects {
    std::string packets;
    std::string bounce;
  };

  struct Peer {
    NodeId node = 0;
    /// Empty for a client that is no member.
    std::string name;
    std::shared_ptr<const Subjects> subjects;
    std::uint64_t own_link = 0;
    std::uint64_t far_link = 0;
    std::uint64_t sent = 0;
    std::uint64_t acked = 0;
    std::uint64_t received = 0;
    /// The last `ack` that it was sent.
    std::uint64_t reported = 0;
    Nanos heard = 0;
    /// Packets, each with room for its header.
    std::deque<std::string> outbox;
    std::size_t queued = 0;
    /// Its `name` frame has come, which follows its offers.
    bool greeted = false;
    bool owes_ping = false;
    bool in_ready = false;
    /// More was queued than even replies may take. The next tick loses it.
    bool overflowed = false;
  };

  [[nodiscard]] molt_status check(const Peer& peer, FrameKind kind, std::size_t size) const;
  Peer* find_or_add(NodeId node);
  void begin_stream(Peer& peer);
  void end_stream(Peer& peer);
  void lose(NodeId node, std::string_view why);
  void set_name(Peer& peer, std::string_view name);
  void bounced(std::string_view subject);
  bool admit(Peer& peer, const PacketHeader& header, std::size_t size);
  void deliver(Peer& peer, std::string_view frames);

  void make_ready(Peer& peer);
  void ping(Peer& peer);
  void flush(std::unique_lock<std::mutex>& lock);
  void write_next(std::unique_lock<std::mutex>& lock);
  void run_writer();

  const CoreOptions& node_;
  Log& log_;
  const ClusterSettings& settings_;
  Traffic& traffic_;
  Listener& listener_;

  std::mutex mutex_;
  std::condition_variable wake_writer_;
  std::condition_variable written_;
  std::condition_variable greeted_;
  std::shared_ptr<Connection> connection_;
  std::size_t max_payload_ = 1U << 20U;
  std::unordered_map<NodeId, Peer> peers_;
  StringMap<NodeId> names_;
  std::deque<std::string> lost_names_;
  /// Peers with something to write, in turn.
  std::deque<NodeId> ready_;
  std::uint64_t last_link_ = 0;
  std::uint64_t unacked_ = 0;
  bool writing_ = false;
  bool leaving_ = false;
  bool stopping_ = false;
  std::jthread writer_;
};

}  // namespace molt::host::cluster
