// What all of a node's sockets share, whichever thread has them.
//
// The first thread has every listener and UDP socket, so that ports are freed and taken in the order that was asked
// for. It has the sessions too, since a client's next socket must reach the thread that has its session. Other
// connections go to the threads in turn, and stay there.
#pragma once

#include "base/thread_pool.hpp"
#include "core/log.hpp"
#include "core/router.hpp"
#include "net/registry.hpp"
#include "net/resolver.hpp"
#include "tls/context.hpp"

namespace molt::host::net {

class Reactor;

/// Thread-safe.
class Network {
 public:
  struct Totals {
    std::atomic<std::uint64_t> accepted{0};
    std::atomic<std::uint64_t> refused{0};
    std::atomic<std::uint64_t> slow_readers{0};
    /// Connections with output that the kernel has not taken yet.
    std::atomic<std::uint64_t> unflushed{0};
  };

  Network(Router& node_router, Log& node_log, std::uint8_t own_extension, unsigned threads);
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;
  ~Network();

  [[nodiscard]] Reactor& first() const noexcept { return *reactors_.front(); }
  /// For a new connection.
  Reactor& next() noexcept { return *reactors_[++connections_ % reactors_.size()]; }
  /// Returns when each thread has done what was posted to it before. Not for a socket thread.
  void wait_for_posts();

  Router& router;
  Log& log;
  /// The number that its events carry.
  const std::uint8_t extension;
  Totals totals;
  Registry sockets{router.node_id()};
  ClientTls client_tls;
  Resolver resolver;
  /// For reading files.
  ThreadPool helpers{"molt-files", 4, 16'384};
  std::atomic<bool> accepting{true};

 private:
  std::atomic<std::size_t> connections_{0};
  std::vector<std::unique_ptr<Reactor>> reactors_;
};

}  // namespace molt::host::net
