#pragma once

#include <unordered_map>

#include "base/clock.hpp"
#include "base/thread_pool.hpp"
#include "net/stream.hpp"

namespace molt::host::net {

/// Looks up host names. A lookup blocks its thread and cannot be cancelled, so all who want one name share a lookup,
/// and each name has a thread: one that is slow holds up no other. For the socket thread.
class Resolver {
 public:
  /// Gets at least one address, or else the cause.
  using Found = std::function<void(const std::vector<asio::ip::address>& addresses, const std::string& failure)>;

  explicit Resolver(asio::io_context& io) noexcept : io_(io) {}

  /// False if too many are waiting. After the deadline, `found` may never run.
  bool look_up(const std::string& host, Nanos deadline, Found found);
  /// Any thread, once the socket thread has ended. Waits for the lookups that have begun.
  void stop();

 private:
  static constexpr std::size_t most_waiting = 16'384;

  struct Lookup {
    std::vector<Found> waiting;
    /// The latest of theirs.
    std::atomic<Nanos> deadline{0};
  };

  bool begin(const std::string& host, Lookup& lookup);
  void finish(const std::string& host, const std::vector<asio::ip::address>& addresses, const std::string& failure);

  asio::io_context& io_;
  std::unordered_map<std::string, Lookup> lookups_;
  std::atomic<bool> stopping_{false};
  ThreadPool threads_{"molt-resolve", 256, most_waiting};
};

}  // namespace molt::host::net
