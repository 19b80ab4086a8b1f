#pragma once

#include <memory>
#include <mutex>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "base/clock.hpp"
#include "core/service/message.hpp"

namespace molt::host::net {

class Connection;
using SocketId = std::uint64_t;

/// A listener, a connection, or an attempt at one. Any thread may call these.
class Socket {
 public:
  /// A line of `netstat`.
  struct Report {
    std::string scheme;
    std::string_view state;
    ServiceId owner = 0;
    std::string local;
    std::string peer;
    std::uint64_t received = 0;
    std::uint64_t sent = 0;
    std::uint64_t unhandled = 0;
    std::uint64_t unsent = 0;
    std::uint64_t clients = 0;
    std::uint64_t refused = 0;
  };

  explicit Socket(SocketId id) noexcept : id_(id) {}
  virtual ~Socket() = default;

  [[nodiscard]] SocketId id() const noexcept { return id_; }
  [[nodiscard]] Nanos age() const noexcept { return read_clock(CLOCK_MONOTONIC) - born_; }

  virtual void close(std::string_view reason) = 0;
  virtual void owner_ended(ServiceId /*owner*/) { close("owner_exited"); }
  virtual void stop_accepting() {}
  [[nodiscard]] virtual Report report() const = 0;
  virtual Connection* connection() noexcept { return nullptr; }
  /// The socket thread: the descriptor that occupies a listener's port, or -1.
  virtual int bound_descriptor() { return -1; }

  /// A commit is holding its close.
  std::atomic<bool> close_is_held{false};

 private:
  const SocketId id_;
  const Nanos born_ = read_clock(CLOCK_MONOTONIC);
};

/// A node's sockets, by id and by owner. Thread-safe, and calls nothing with a lock held.
class Registry {
 public:
  using Sockets = std::vector<std::shared_ptr<Socket>>;

  /// Ids begin at a random number, so that one from another node or an earlier run means nothing here. They stay
  /// below 2^53, where JSON's readers begin to round.
  explicit Registry(std::uint64_t random) noexcept : last_id_(random >> 12U) {}

  SocketId new_id() noexcept { return ++last_id_; }
  void add(const std::shared_ptr<Socket>& socket, ServiceId owner);
  void move(SocketId id, ServiceId from, ServiceId to);
  void remove(SocketId id, ServiceId owner);
  void clear();

  [[nodiscard]] std::shared_ptr<Socket> find(SocketId id);
  [[nodiscard]] Sockets of(ServiceId owner);
  /// Oldest first.
  [[nodiscard]] Sockets all();
  [[nodiscard]] std::unordered_map<ServiceId, std::uint64_t> counts();
  std::size_t size();

 private:
  /// Every frame is looked up, by any worker.
  struct alignas(64) Shard {
    std::mutex mutex;
    std::unordered_map<SocketId, std::shared_ptr<Socket>> sockets;
  };

  Shard& shard_of(SocketId id) noexcept { return shards_[id % shards_.size()]; }
  void disown(SocketId id, ServiceId owner);

  std::array<Shard, 256> shards_;
  std::atomic<SocketId> last_id_;
  std::mutex owners_mutex_;
  std::unordered_map<ServiceId, std::unordered_set<SocketId>> owners_;
};

}  // namespace molt::host::net
