#pragma once

#include <mutex>
#include <unordered_map>

#include "base/clock.hpp"
#include "base/thread_pool.hpp"
#include "net/stream.hpp"

namespace molt::host::net {

/// Looks up host names. A lookup blocks its thread and cannot be cancelled, so all who want one name share a lookup,
/// and each name has a thread: one that is slow holds up no other. Thread-safe.
class Resolver {
 public:
  /// Gets at least one address, or else the cause, on the thread of the lookup.
  using Found = std::function<void(const std::vector<asio::ip::address>& addresses, const std::string& failure)>;

  /// False if too many are waiting. After the deadline, `found` may never run.
  bool look_up(const std::string& host, Nanos deadline, Found found);
  /// Waits for the lookups that have begun.
  void stop();

 private:
  static constexpr std::size_t most_waiting = 16'384;

  struct Lookup {
    std::vector<Found> waiting;
    /// The latest of theirs.
    Nanos deadline = 0;
  };

  void run(const std::string& host);

  /// Asio's resolver wants one, but a blocking lookup does not run it.
  asio::io_context io_;
  std::mutex mutex_;
  std::unordered_map<std::string, Lookup> lookups_;
  std::atomic<bool> stopping_{false};
  ThreadPool threads_{"molt-resolve", 256, most_waiting};
};

}  // namespace molt::host::net
