// The socket thread, and what all of a node's sockets share.
//
// Only this thread touches an Asio object. Workers reach it through post(), and it never waits for one of them.
//
// Waking a worker costs more than reading a frame. So the thread queues events at once, but hands the services that
// they made ready to the scheduler only when it runs out of work, or after a fraction of a millisecond.
#pragma once

#include <boost/asio/executor_work_guard.hpp>

#include "base/thread_pool.hpp"
#include "core/log.hpp"
#include "core/router.hpp"
#include "net/registry.hpp"
#include "net/resolver.hpp"
#include "net/sessions.hpp"
#include "net/timer.hpp"

namespace molt::host::net {

class Reactor {
 public:
  struct Totals {
    std::atomic<std::uint64_t> accepted{0};
    std::atomic<std::uint64_t> refused{0};
    std::atomic<std::uint64_t> slow_readers{0};
    /// Connections with output that the kernel has not taken yet.
    std::atomic<std::uint64_t> unflushed{0};
  };

  /// `extension` is the number that its events carry.
  Reactor(Router& node_router, Log& node_log, std::uint8_t extension);
  Reactor(const Reactor&) = delete;
  Reactor& operator=(const Reactor&) = delete;
  ~Reactor();

  /// Runs work on the socket thread, in the order that it was posted.
  void post(std::function<void()> work);
  /// The same, but waits, and passes on what it throws. Not for the socket thread.
  void run(const std::function<void()>& work);
  /// Puts an event in a service's mailbox.
  Mailbox::Pushed notify(ServiceId service, Envelope event, std::string_view payload);
  /// The socket thread: puts a call there.
  molt_status call(ServiceId service, const Envelope& request, std::string_view payload) {
    return router.post_unscheduled(service, request, payload, readied_).status;
  }

  Router& router;
  Log& log;
  Totals totals;
  /// Before `io`, whose handlers may be the last to hold a session.
  Sessions sessions;
  asio::io_context io{1};
  Registry sockets;
  ClientTls client_tls;
  Resolver resolver{io};
  /// For reading files.
  ThreadPool helpers{"molt-files", 4, 16'384};
  /// Room for any datagram.
  std::vector<char> scratch = std::vector<char>(65'536);
  std::atomic<bool> accepting{true};

 private:
  void work();

  const std::uint8_t extension_;
  std::vector<Service*> readied_;
  asio::executor_work_guard<Executor> keep_running_{io.get_executor()};
  std::thread thread_;
};

}  // namespace molt::host::net
